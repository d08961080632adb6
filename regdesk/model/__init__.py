"""The fitted model, its prediction graph, and batch scoring. Imports no solver."""
