"""All the methods, side by side."""
