"""Watches what the sensor sees, and says why it shows nobody."""
