"""Collinearity: why XᵀX can be singular."""
