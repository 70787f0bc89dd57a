"""Prior, likelihood and posterior, and what they predict."""
