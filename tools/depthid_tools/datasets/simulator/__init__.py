"""Renders simulated people and rooms as depth sensors see them."""
