"""Backends that print a prediction graph as Python, SQL or Excel formulas."""
