"""Serialisation of a State to and from a .plumb file."""
