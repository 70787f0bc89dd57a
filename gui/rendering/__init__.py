"""Plots described as marks in pixel coordinates, and the two renderers that draw them."""
