"""Pictures for RViz and video."""
