"""The command line. It calls the same pipeline as the window."""
