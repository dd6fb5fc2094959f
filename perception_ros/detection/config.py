from typing import Literal

from pydantic import Field

from perception_ros.core.config import Config


class DetectorConfig(Config):
    model: str = Field(
        "facebook/detr-resnet-50", description="A transformers detection model: its hub name, or a folder."
    )
    precision: Literal["auto", "int8", "bf16", "f32"] = Field(
        "auto", description="`auto` takes the fastest that the processor has instructions for."
    )
    threshold: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="The model's raw score that is published as 0.5. 0 takes the usual one for the model.",
    )
    classes: str = Field("", description="Labels to keep, with commas between. Empty keeps all.")
    max_pixels: int = Field(
        480_000, ge=4096, description="Larger images are shrunk to this. More finds smaller objects, later."
    )
    threads: int = Field(0, ge=0, le=256, description="0 uses every core.")
