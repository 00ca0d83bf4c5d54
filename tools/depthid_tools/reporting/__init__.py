"""Rates, tables and charts, and the page that shows them."""
