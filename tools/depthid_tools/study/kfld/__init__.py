"""Nadig: the kernel Fisher discriminant, with features of the eyes from a hierarchical Bayesian model."""
