"""The Overview tab: the density surface, the scatter plot and the residual histogram."""
