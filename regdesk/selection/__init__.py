"""Stepwise selection and the model search, scored by nested validation."""
