"""Diagnostics of the model’s assumptions."""
