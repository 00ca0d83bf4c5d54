"""Simulated rooms with whole people, furniture and pets, at the low resolution at which heads are sought.

Room coordinates are metres from the floor below the sensor: x right, y down, z into the room.
"""
