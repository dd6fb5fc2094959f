"""2D boxes and obstacles to 3D boxes."""
