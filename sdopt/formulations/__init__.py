"""The programmes, one folder for each model, and what they share.

A folder holds the model's factories, its record and certificate, its solver, and its other forms.
"""
