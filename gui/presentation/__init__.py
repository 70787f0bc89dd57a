"""Editing and presenting talks."""
