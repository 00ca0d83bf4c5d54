"""The daemon: from sightings to a broker."""
