"""Images and camera calibrations."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from rosbags.image import ImageError, image_to_cvimage
from rosbags.image.image import to_cvtype

from perception_ros.core.errors import InputError
from perception_ros.geometry.arrays import Array
from perception_ros.geometry.camera import Camera
from perception_ros.messages.store import header, sensor

METRES_A_COUNT = {"16UC1": 0.001, "mono16": 0.001, "32FC1": 1.0}
FISHEYE_MODELS = ("equidistant", "fisheye")


def decode_colour(message: Any) -> Array:
    """BGR, from an Image or a CompressedImage."""
    if hasattr(message, "format"):
        image = cv2.imdecode(message.data, cv2.IMREAD_COLOR) if len(message.data) else None
        if image is None:
            raise InputError(f"the '{message.format}' data cannot be decoded")
        return image
    return np.require(_pixels(message, "bgr8"), requirements=["C", "W"])


def decode_depth(message: Any) -> Array:
    """Metres, with NaN for no reading. The infinities of REP 117 are kept."""
    encoding = getattr(message, "encoding", "compressed")
    if encoding not in METRES_A_COUNT:
        raise InputError(f"depth must be 16UC1, mono16 or 32FC1, not {encoding}")
    depth: Array = np.multiply(_pixels(message, None), np.float32(METRES_A_COUNT[encoding]), dtype=np.float32)
    np.putmask(depth, depth == 0, np.nan)
    return depth


def _pixels(message: Any, encoding: str | None) -> Array:
    try:
        bits, _, _, channels = to_cvtype(message.encoding)
        row = message.width * channels * bits // 8
        if not 0 < row <= message.step or not 0 < message.step * message.height <= len(message.data):
            raise InputError(
                f"{len(message.data)} bytes do not make a {message.width}x{message.height} {message.encoding} image"
            )
        # rosbags-image ignores `step`, so any padding goes first.
        rows = message.data[: message.step * message.height].reshape(message.height, -1)[:, :row]
        return image_to_cvimage(replace(message, data=np.ascontiguousarray(rows)), encoding)
    except (ImageError, cv2.error) as error:
        raise InputError(f"the encoding '{message.encoding}' cannot be read as {encoding}") from error


def encode_image(stamp: int, frame_id: str, image: Array) -> Any:
    encoding = {"uint8": "bgr8", "uint16": "16UC1", "float32": "32FC1"}[image.dtype.name]
    data = np.ascontiguousarray(image).reshape(-1).view(np.uint8)
    return sensor.Image(header(stamp, frame_id), *image.shape[:2], encoding, 0, len(data) // len(image), data)


def decode_camera(message: Any, rectified: bool) -> Camera:
    """The camera that took the raw image, or with `rectified` the ideal one of P. Applies ROI and binning (REP 104)."""
    if not (
        message.k[0] > 0 and message.k[4] > 0 and message.width and message.height and np.isfinite(message.k).all()
    ):
        raise InputError("the camera is not calibrated: K or its size is zero")
    rectified = rectified and message.p[0] > 0
    fx, fy, cx, cy = map(float, message.p[[0, 5, 2, 6]] if rectified else message.k[[0, 4, 2, 5]])
    fisheye = not rectified and message.distortion_model in FISHEYE_MODELS
    distortion = () if rectified or not np.any(message.d) else tuple(map(float, message.d[:8]))
    roi = message.roi
    width, height = roi.width or message.width, roi.height or message.height
    camera = Camera(width, height, fx, fy, cx - roi.x_offset, cy - roi.y_offset, distortion, fisheye)
    if message.binning_x > 1 or message.binning_y > 1:
        return camera.resized(width // max(message.binning_x, 1), height // max(message.binning_y, 1))
    return camera


def encode_camera(stamp: int, frame_id: str, camera: Camera) -> Any:
    terms = 4 if camera.fisheye else 8 if len(camera.distortion) > 5 else 5
    model = {4: "equidistant", 5: "plumb_bob", 8: "rational_polynomial"}[terms]
    distortion = np.array((*camera.distortion, *[0.0] * terms)[:terms])
    projection = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]], float)
    matrices = projection[:, :3].ravel(), np.eye(3).ravel(), projection.ravel()
    whole = sensor.RegionOfInterest(0, 0, 0, 0, False)
    return sensor.CameraInfo(
        header(stamp, frame_id), camera.height, camera.width, model, distortion, *matrices, 0, 0, whole
    )
