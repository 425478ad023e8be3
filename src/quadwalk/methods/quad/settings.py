"""The settings of `quad`."""

import os
from typing import Any, Literal

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from quadwalk.methods.base import Settings
from quadwalk.methods.content.encoder import NO_ENCODER
from quadwalk.methods.quad.routes import ROUTES


class QuadSettings(Settings):
    aim: Literal["liked", "any"] = Field(
        default="liked", description="what to foresee: high ratings, or any rating"
    )
    holdout: Literal["auto", "random", "last", "date"] = Field(
        default="auto", description="which events the blend learns to foresee"
    )
    encoder: str = Field(
        default=NO_ENCODER,
        min_length=1,
        description="a sentence encoder in ONNX form: its name on the hub, or a folder",
    )
    without: str = Field(default="none", description="a route to leave out, to see what it adds")

    @field_validator("encoder", mode="before")
    @classmethod
    def _is_name_or_folder(cls, name: Any) -> Any:
        """A folder's path is stored in full, so that a refit finds it from anywhere."""
        if name is None or name == NO_ENCODER:
            return NO_ENCODER
        if not isinstance(name, str | os.PathLike):
            return name
        path = os.path.expanduser(name)  # noqa: PTH111  (Path raises for an unknown user)
        return os.path.realpath(path) if os.path.isdir(path) else path  # noqa: PTH112

    @field_validator("without")
    @classmethod
    def _is_optional_route(cls, name: str) -> str:
        choices = ["none", *(name for name, route in ROUTES.items() if not route.essential)]
        if name not in choices:
            raise PydanticCustomError("route", f"input should be one of {', '.join(choices)}")
        return name
