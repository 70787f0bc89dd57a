"""The scenes of a talk, and navigation through them."""
