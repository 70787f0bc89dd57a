"""Components of views: the card, the canvas, the plot, and marks that several views share."""
