"""Tables: their columns, edits, generation and reading."""
