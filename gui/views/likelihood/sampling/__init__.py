"""The sampling distribution: the same model fitted to many new samples."""
