"""Figures and their painting with Qt, shared by the window and by exported files."""
