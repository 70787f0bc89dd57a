"""The Remedies tab: collinearity, shrinkage, Bayes, subsets, components and all methods."""
