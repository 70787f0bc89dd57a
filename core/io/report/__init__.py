"""Command-line reports of a fit: JSON statistics, formatted text and diagnostic notes."""
