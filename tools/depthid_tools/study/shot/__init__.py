"""Schimbinschi 2013: local shape descriptors, and one nearest-neighbour expert for each region of the face."""
