"""The noise families, one module each. `core.estimators.fit.noise` registers them."""
