"""Saved documents, exports, reports and command-line arguments."""
