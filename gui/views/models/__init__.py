"""The views for model comparison."""
