"""The Measurements page, on which the user chooses B in Y = Bx + Z."""
