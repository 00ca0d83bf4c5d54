"""Reads and writes the files that hold depth frames."""
