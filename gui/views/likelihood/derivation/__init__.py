"""The derivation from the likelihood to the normal equations, with the current parameter values."""
