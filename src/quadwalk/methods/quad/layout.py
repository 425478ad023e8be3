"""What a stored model says about itself, so that changes to the code cannot silently alter it."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from quadwalk.errors import QuadwalkError
from quadwalk.methods.base import Shape
from quadwalk.methods.quad.candidates import PoolConstants
from quadwalk.methods.quad.routes import ROUTES
from quadwalk.methods.quad.starts import StartConstants
from quadwalk.methods.quad.traits import Traits


class QuadLayout(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    traits: Traits
    starts: StartConstants = Field(default_factory=StartConstants)
    pool: PoolConstants = Field(default_factory=PoolConstants)
    routes: dict[str, dict[str, Any]]  # each one's constants, in the order of nomination
    signals: list[str] = []  # the blend's inputs, each as "route/signal"

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        layout = cls.model_validate(stored)
        if missing := [name for name in layout.routes if name not in ROUTES]:
            raise QuadwalkError(f"it uses the route {missing[0]!r}, which is not registered")
        return layout

    def to_json(self) -> dict[str, Any]:
        traits = self.traits._asdict() | {"odd_times": self.traits.odd_times._asdict()}
        return self.model_dump(mode="json") | {"traits": traits}

    @property
    def shapes(self) -> dict[str, Shape]:
        """The routes' tables, each as "route/table"."""
        return {
            f"{route}/{table}": shape.within(route)
            for route in self.routes
            for table, shape in ROUTES[route].shapes.items()
        }
