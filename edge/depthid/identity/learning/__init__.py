"""Learns views of members from their visits, and notes how strongly they match."""
