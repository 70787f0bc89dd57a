"""The Components page: principal components and partial least squares."""
