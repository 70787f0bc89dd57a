"""Regularized estimators: shrinkage, subset selection and component regression."""
