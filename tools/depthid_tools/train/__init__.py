"""Rebuilds the shipped models from simulation."""
