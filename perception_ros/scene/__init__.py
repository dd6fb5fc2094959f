"""Ground and clusters, for any range sensor."""
