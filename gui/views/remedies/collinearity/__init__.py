"""The views that show why XᵀX can be singular."""
