"""The enrolled people: as a value, as a file, and the ways in which copies are compared and joined."""
