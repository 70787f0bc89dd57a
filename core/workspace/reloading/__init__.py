"""Transfer of row-level edits to a reloaded table."""
