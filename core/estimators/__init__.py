"""Fitting: least squares, noise families and regularized methods."""
