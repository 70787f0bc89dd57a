"""Textbook synonyms for the names of commands and pages, for the search dialog."""

# Added to the synonyms of the visible views.
VISIBLE_VIEW_SYNONYMS = "what am I looking at, explain this, help"

# By the name of a command, page or example. A view's are in its `ViewSpec`.
# fmt: off
SYNONYMS = {
    "build": "interaction, polynomial, quadratic, spline, log transformation, dummy variables, categorical, "
             "factor, baseline, reference level, weighted least squares, WLS, multiple regression",
    "Collinearity": "multicollinearity, singular matrix, condition number",
    "Shrinkage": "regularisation, regularization, L1, L2, lambda",
    "Subsets": "stepwise, forward selection, backward elimination, variable selection, feature selection",
    "Components": "PCA, PCR, PLS, dimension reduction",
    "Bayes": "Bayesian, credible interval, MAP",
    "open": "import, load, CSV, Excel, xlsx",
}
# fmt: on
