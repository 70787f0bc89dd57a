"""The Likelihood tab: the derivation, the landscape, the geometry and sampling."""
