"""Images to 2D boxes."""
