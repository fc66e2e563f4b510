"""A whole run of `medroute predict`: where answers go, how it resumes, its progress, and Ray."""
