"""Bayesian regression with a Gaussian prior and a known σ."""
