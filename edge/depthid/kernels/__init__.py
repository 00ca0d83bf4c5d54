"""One source for the hot loops, and its two builds."""
