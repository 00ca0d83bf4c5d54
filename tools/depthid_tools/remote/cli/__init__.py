"""One module for each of the laptop's commands."""
