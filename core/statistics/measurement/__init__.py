"""Experiments in which the user chooses B in Y = Bx + Z. They use none of the loaded data."""
