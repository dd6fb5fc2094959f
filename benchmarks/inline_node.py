"""The usual recipe in one rclpy node: YOLO11n on torch, then Open3D's ground, a crop to the view, and clustering.

The network's weights are untrained, which takes the same time.
"""

import contextlib

import message_filters
import numpy as np
import open3d as o3d
import rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py import point_cloud2
from ultralytics import YOLO
from vision_msgs.msg import Detection3D, Detection3DArray


def main() -> None:
    rclpy.init()
    node, model = rclpy.create_node("inline"), YOLO("yolo11n.yaml")
    publisher = node.create_publisher(Detection3DArray, "/perception/tracks_3d", 10)

    def process(image: Image, scan: PointCloud2) -> None:
        model.predict(np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3), verbose=False)
        points = point_cloud2.read_points_numpy(scan, ["x", "y", "z"])
        points = points[points[:, 0] > np.abs(points[:, 1])]  # cropping first is the quickest order
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(float))).voxel_down_sample(0.15)
        cloud = cloud.select_by_index(cloud.segment_plane(0.2, 3, 100)[1], invert=True)
        labels, points = np.asarray(cloud.cluster_dbscan(0.5, 10)), np.asarray(cloud.points)
        result = Detection3DArray(header=scan.header)
        for label in range(labels.max(initial=-1) + 1):
            members, found = points[labels == label], Detection3D(header=scan.header)
            centre, size = found.bbox.center.position, found.bbox.size
            centre.x, centre.y, centre.z = members.mean(axis=0).tolist()
            size.x, size.y, size.z = np.ptp(members, axis=0).tolist()
            result.detections.append(found)
        publisher.publish(result)

    inputs = [
        message_filters.Subscriber(node, *pair, qos_profile=1)
        for pair in ((Image, "/camera/image"), (PointCloud2, "/lidar/points"))
    ]
    message_filters.TimeSynchronizer(inputs, 3).registerCallback(process)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
