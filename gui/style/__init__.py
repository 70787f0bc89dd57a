"""The theme, the icons and the notation."""
