"""Builders of figures from a fit. Figures are plain data, so any thread may build them."""
