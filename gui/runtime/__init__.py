"""Background tasks and their results, exception handling, and process tuning."""
