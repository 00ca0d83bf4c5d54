"""From faces to names."""
