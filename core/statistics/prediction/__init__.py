"""Predictions for new observations."""
