"""`solve`: a back end offers an answer, and verification decides what it is worth.

Start at `driver`. Models are known here only as `model.Model`.
"""
