"""One check per model assumption: a verdict, a one-sentence message and remedies."""
