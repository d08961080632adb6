"""Splits, held-out errors, classification metrics and resampling."""
