"""Solvers of the penalized objective. Each solves all splits of a problem together."""
