"""Tracks to a velocity command."""
