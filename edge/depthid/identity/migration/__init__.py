"""Corrects stored views that an earlier release measured at a wrong scale."""
