"""Scores, diagnostics, uncertainty and scenarios computed from a fit."""
