"""What `info` shows."""

from typing import Any

import polars as pl

from quadwalk.model.state import State


def summary(state: State) -> pl.DataFrame:
    method, catalogue = state.recommender, state.recommender.catalogue
    scale = catalogue.scale
    sections: dict[str, dict[str, Any]] = {
        "model": {"method": method.name, "repeats": catalogue.repeats},
        "settings": method.settings.model_dump(),
        "data": {
            "users": catalogue.users - catalogue.guests,
            **({"guest baskets": catalogue.guests} if catalogue.guests else {}),
            "items": catalogue.size,
            "untouched items": int((catalogue.degree == 0).sum()),
            "categories": len(state.categories),
            "stored events": len(state.events.item),
            "ratings": f"{scale.low:g} to {scale.high:g}" if scale else "none",
            "times": catalogue.now is not None,
        },
        **method.facts,
        "read with": state.reading.get("options", {}),
    }
    rows = [
        (section, name, _text(value))
        for section, facts in sections.items()
        for name, value in facts.items()
    ]
    return pl.DataFrame(rows, ["section", "name", "value"], orient="row")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
