"""Measures recognition on labelled recordings and on simulated people."""
