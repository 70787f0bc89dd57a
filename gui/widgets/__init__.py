"""Generic controls. None of them is bound to the store."""
