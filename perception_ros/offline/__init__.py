"""The stack without ROS: every frame of a recording, or the simulator in one process."""
