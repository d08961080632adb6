"""Row selection, target and input encoding, and term construction."""
