# Intel RealSense, as `ros2 launch realsense2_camera rs_launch.py` publishes it.
# The driver's own alignment can stay off: its TF places the depth camera.
topics:
  image: /camera/camera/color/image_raw
  depth: /camera/camera/depth/image_rect_raw
depth:
  max_range: 8.0  # metres; farther readings are mostly noise
