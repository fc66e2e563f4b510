"""How soon is a patient with diabetes readmitted?"""
