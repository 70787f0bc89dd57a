"""The Subsets page: which terms to keep, and how many."""
