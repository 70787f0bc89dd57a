"""Saving, reopening and crash recovery of documents."""
