"""Depth images to metric depth, points and obstacles."""
