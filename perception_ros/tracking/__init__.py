"""Detections, obstacles and images to tracks."""
