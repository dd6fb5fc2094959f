"""Each stage beside its fastest peer, in one run. Start it with ./dev bench, which installs the peers."""

import os
import sys
import tempfile

sys.path.insert(0, os.environ["PERCEPTION_ROS_PEERS"])
os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=tempfile.gettempdir()
)
