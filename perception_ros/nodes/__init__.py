"""The rclpy shells round the stages."""
