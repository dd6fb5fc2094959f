"""Which topics the sensors are on, and how they are doing."""
