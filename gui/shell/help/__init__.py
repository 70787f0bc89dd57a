"""Built-in help: search, keyboard shortcuts, the log and About."""
