"""The nodes of terms and of prediction graphs, and their NumPy evaluators."""
