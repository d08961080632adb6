"""Errors, notices, progress, concurrency and formatting, shared by every layer."""
