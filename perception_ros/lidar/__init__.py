"""Point clouds to obstacles, and into the image."""
