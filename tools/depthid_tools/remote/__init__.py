"""The laptop's side of the sealed commands."""
