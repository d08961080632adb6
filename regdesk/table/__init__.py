"""Typed tables, views of their rows, and row filters."""
