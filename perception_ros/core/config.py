from pydantic import BaseModel, ConfigDict


class Config(BaseModel):
    """A stage's settings. Its ROS parameters, their ranges and their documentation all come from the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())
