"""Trains the small networks that ship with the package."""
