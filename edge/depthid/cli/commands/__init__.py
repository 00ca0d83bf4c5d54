"""One module for each of the board's commands."""
