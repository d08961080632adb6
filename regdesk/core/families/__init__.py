"""Families and link functions."""
