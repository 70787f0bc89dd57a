"""Least squares as a projection."""
