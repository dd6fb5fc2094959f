from typing import Literal

from pydantic import Field

from perception_ros.core.config import Config


class TrackerConfig(Config):
    motion: Literal["lstm", "kalman"] = Field("lstm", description="The motion model. `kalman` is the baseline.")
    motion_weights: str = Field("", description="From `perception-ros train motion`. Empty takes the shipped weights.")
    confirmation: float = Field(
        2.0,
        ge=0,
        le=50,
        description="Summed log-odds of its detections at which a track is published. More is surer, and later.",
    )
    lost_age: float = Field(
        1.5, gt=0, le=60, description="Seconds that a track is kept while it should be seen and is not."
    )
    occluded_age: float = Field(6.0, gt=0, le=60, description="Seconds that a track is kept while something hides it.")
    coast_age: float = Field(
        0.25, ge=0, le=10, description="Seconds that a track is still published with no measurement."
    )
    history: float = Field(
        3.0, gt=0, le=30, description="Seconds of images and scans kept for a detector that is late."
    )
    kcf_targets: int = Field(16, ge=0, le=1000, description="The most boxes that KCF follows, largest first.")
    unknown_objects: bool = Field(True, description="Track moving obstacles that the detector has not named.")
