"""Estimates, uncertainty and tests for coefficients and terms."""
