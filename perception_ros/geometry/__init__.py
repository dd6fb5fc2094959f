"""Cameras, poses and boxes. Metres and radians; body frames are z-up, optical frames z-forward (REP 103)."""
