"""Computations that only the views need."""
