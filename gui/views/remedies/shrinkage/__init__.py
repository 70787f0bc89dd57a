"""Ridge and the lasso: the paths, the choice of penalty, and the constraint."""
