"""Sampling distributions: the same model fitted to many new samples."""
