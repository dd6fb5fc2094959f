"""Scores results against ground truth."""
