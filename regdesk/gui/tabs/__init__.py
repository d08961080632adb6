"""The tabs in the middle of the window, which update while λ is dragged."""
