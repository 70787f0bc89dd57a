"""Export of the fit as tables, equations and scripts."""
