"""The PDF and HTML report."""
