# Every parameter, at its default. Copy this file, uncomment what you change, and pass it as
# params_file:=FILE to launch or --params-file FILE to perception-ros.
/**:
  ros__parameters:

    topics:
      # The colour image, raw or compressed. Each of these is a topic, `auto` or `none`.
      # image: "auto"
      # Its calibration; `auto` looks beside the image.
      # camera_info: "auto"
      # A depth image.
      # depth: "auto"
      # Its calibration; `auto` looks beside the depth image.
      # depth_info: "auto"
      # A LiDAR's point cloud.
      # points: "auto"

    frames:
      # Tracks live here if TF has it, so that parked things have no speed.
      # fixed_frame: "odom"
      # The robot's body: x forward, z up, at or above the floor.
      # base_frame: "base_link"

    lidar:
      # Metres. Nearer points are dropped, and so are never obstacles.
      # min_range: 0.1
      # Metres. Farther points are dropped.
      # max_range: 80.0
      # Metres above the ground at which obstacles begin. Raise it for long grass.
      # clearance: 0.12
      # Extra clearance a metre of range, for noise.
      # clearance_growth: 0.005
      # Metres above the ground. Higher points are dropped.
      # max_height: 4.0

    depth:
      # Metres. Nearer points are dropped, and so are never obstacles.
      # min_range: 0.1
      # Metres. Farther points are dropped.
      # max_range: 10.0
      # Metres above the floor at which obstacles begin.
      # clearance: 0.05
      # Extra clearance a metre of range, for noise.
      # clearance_growth: 0.015
      # Metres above the ground. Higher points are dropped.
      # max_height: 4.0

    detector:
      # A transformers detection model: its hub name, or a folder.
      # model: "facebook/detr-resnet-50"
      # `auto` takes the fastest that the processor has instructions for.
      # precision: "auto"
      # The model's raw score that is published as 0.5. 0 takes the usual one for the model.
      # threshold: 0.0
      # Labels to keep, with commas between. Empty keeps all.
      # classes: ""
      # Larger images are shrunk to this. More finds smaller objects, later.
      # max_pixels: 480000
      # 0 uses every core.
      # threads: 0

    fusion:
      # Seconds of scans kept for a detector that is late.
      # history: 3.0
      # Seconds between an image and a scan that may still be paired.
      # max_skew: 0.15

    tracker:
      # The motion model. `kalman` is the baseline.
      # motion: "lstm"
      # From `perception-ros train motion`. Empty takes the shipped weights.
      # motion_weights: ""
      # Summed log-odds of its detections at which a track is published. More is surer, and later.
      # confirmation: 2.0
      # Seconds that a track is kept while it should be seen and is not.
      # lost_age: 1.5
      # Seconds that a track is kept while something hides it.
      # occluded_age: 6.0
      # Seconds that a track is still published with no measurement.
      # coast_age: 0.25
      # Seconds of images and scans kept for a detector that is late.
      # history: 3.0
      # The most boxes that KCF follows, largest first.
      # kcf_targets: 16
      # Track moving obstacles that the detector has not named.
      # unknown_objects: true

    controller:
      # `follow/start` takes the nearest of these ahead.
      # target_class: "person"
      # Metres from the base frame to a resting target's centre.
      # desired_distance: 1.5
      # Seconds of the target's speed added to that distance.
      # headway: 0.5
      # Metres within which a target is picked.
      # pick_range: 8.0
      # m/s a metre of gap error.
      # range_p: 1.2
      # Integral gain on the gap.
      # range_i: 0.1
      # Derivative gain on the gap.
      # range_d: 0.1
      # rad/s a radian of bearing.
      # bearing_p: 2.0
      # Integral gain on the bearing.
      # bearing_i: 0.0
      # Derivative gain on the bearing.
      # bearing_d: 0.1
      # Seconds of age at which a target or a scan stops the robot.
      # timeout: 0.4
      # Seconds without the target after which a new start is needed.
      # give_up: 8.0
      # Metres left between the robot and an obstacle when it stops.
      # stop_margin: 0.25
      # Seconds from an obstacle appearing to the base braking.
      # reaction_time: 0.25

    robot:
      # The topic that commands go to.
      # cmd_vel: "cmd_vel"
      # `auto` waits for the base, and sends what it subscribes to.
      # command_type: "auto"
      # Metres. A circle round the base frame that holds the whole robot.
      # radius: 0.3
      # Metres. It passes under anything higher.
      # height: 1.0
      # m/s.
      # max_speed: 1.5
      # rad/s.
      # max_turn_rate: 1.5
      # m/s^2.
      # acceleration: 1.0
      # m/s^2 that the base achieves on its worst floor.
      # braking: 2.0
