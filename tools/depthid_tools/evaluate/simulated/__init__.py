"""Protocols that no real recordings can serve: thousands of people, each known exactly."""
