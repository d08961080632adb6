"""The Prepare tab: the profile of a column, and the controls of the recipe."""
