"""Tracked 3D objects and a follower from a camera with a LiDAR or depth sensor."""

__version__ = "0.1.0"
