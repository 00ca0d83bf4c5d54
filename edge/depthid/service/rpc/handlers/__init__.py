"""Carries out each kind of request."""
