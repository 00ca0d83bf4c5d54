"""Labelled frames, recorded or simulated."""
