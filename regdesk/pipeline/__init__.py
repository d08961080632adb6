"""The fit stages, their cache and their results, shared by every front end."""
