"""Chooses and checks a person's views. This is the only way into a gallery."""
