"""Frozen, hashable configuration for reading and for each pipeline stage."""
