"""The views of the Predict layout."""
