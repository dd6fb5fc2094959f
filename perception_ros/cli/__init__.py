"""The perception-ros command."""
