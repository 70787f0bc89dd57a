"""Export of views as images and animations."""
