# A small differential-drive base, with cautious figures. Copy this file and enter your robot's own.
robot:
  cmd_vel: /cmd_vel
  command_type: auto  # Twist or TwistStamped, whichever the base subscribes to
  radius: 0.35        # m; a circle round base_link that holds the whole robot
  height: 1.2         # m
  max_speed: 0.8      # m/s
  max_turn_rate: 1.0  # rad/s
  acceleration: 0.6   # m/s^2
  braking: 1.0        # m/s^2, on its worst floor
