"""Did a trial's outcome rise, fall or not differ?"""
