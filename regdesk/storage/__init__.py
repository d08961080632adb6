"""Schemas of the persisted formats, and conversion to and from in-memory objects."""
