"""Simulated people in front of simulated sensors."""
