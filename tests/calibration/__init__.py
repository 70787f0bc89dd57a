"""The calibration study of the assumption checks."""
