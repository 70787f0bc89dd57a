"""Errors, array types, caching and number formatting."""
