"""Model comparison: cross-validation, information criteria and nested tests."""
