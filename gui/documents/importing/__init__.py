"""Import of a file or pasted text, with a preview dialog when the result needs review."""
