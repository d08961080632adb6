"""Design matrices and their mergeable summaries."""
