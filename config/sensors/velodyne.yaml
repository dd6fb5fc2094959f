# Velodyne, as the velodyne_pointcloud transform node publishes it.
# TF must connect its frame, `velodyne`, to the camera's optical frame.
topics:
  points: /velodyne_points
