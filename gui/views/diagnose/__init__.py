"""The views that check a fit against its assumptions."""
