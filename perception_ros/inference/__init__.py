"""Exports torch networks and runs them on OpenVINO."""
