"""Controls that are bound to the store."""
