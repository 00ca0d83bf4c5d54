"""The experiments of two theses, to rerun on any recordings."""
