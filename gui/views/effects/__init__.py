"""The Effects layout: the estimated effect of each term and its uncertainty."""
