"""Export of images and numeric results."""
