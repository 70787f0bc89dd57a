"""The NLL surface over the parameters, and gradient descent on it."""
