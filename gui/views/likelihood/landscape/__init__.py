"""The loss landscape, the profile along one parameter, and gradient descent."""
