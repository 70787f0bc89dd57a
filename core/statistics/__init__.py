"""Inference, diagnostics, model comparison, prediction and resampling."""
