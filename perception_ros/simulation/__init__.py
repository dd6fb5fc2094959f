"""A ray-cast world with walking people and a base that obeys commands."""
