"""The laptop's side of the encrypted requests, and its list of paired boards."""
