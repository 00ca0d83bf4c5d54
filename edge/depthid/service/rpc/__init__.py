"""Encrypted requests from a paired laptop, and the board's answers."""
