"""The panels of controls and results around the tabs."""
