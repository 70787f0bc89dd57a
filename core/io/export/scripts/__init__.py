"""Python and R scripts that refit the model from a CSV file of the rows in use."""
