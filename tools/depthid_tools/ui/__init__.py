"""A local page for the boards and their gallery."""
