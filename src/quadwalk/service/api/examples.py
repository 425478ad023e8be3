"""Examples for the OpenAPI schema. Each works on the served model, and sending it does no harm.

The examples of changes are fixed, and change nothing. Those of queries need real ids.
"""

from copy import deepcopy
from typing import Any, NamedTuple

from quadwalk.service.registry import ModelRegistry

DESCRIPTION = """
Every example works on the served model and does no harm. If the service has a key, give it under
**Authorize**, and the examples get real ids. Type ids as they are in your data: this page encodes
them. Your own program must percent-encode an id in a URL, once.

Lists are asked for with `preview`, which keeps them out of live results; leave it off on a site.
The [explorer](.) tries places and rules, and gives the `curl` line for each.
"""

_USERS_TRIED = 100  # for one who has a history and has not been forgotten


class Sample(NamedTuple):
    """Ids to put in examples. The defaults are for a reader who may not see real ones."""

    user: str = "a-user"
    item: str = "an-item"
    other_item: str = "another-item"


def sample_of(registry: ModelRegistry) -> Sample:
    model, default = registry.model(), Sample()
    users = (user for user in model.users[:_USERS_TRIED] if registry.context(user).is_known)
    items = [*model.recommend_for([], k=2)["item"], default.item, default.other_item]
    return Sample(next(users, default.user), *items[:2])


def with_examples(schema: dict[str, Any], sample: Sample) -> dict[str, Any]:
    user, item, other = sample
    shown = {"k": 5, "reasons": True, "preview": True}
    rules = {"where": "popularity <= most", "params": {"most": 1}, "at_most": {"categories": 3}}
    bodies = {
        "/v1/recommendations": {"history": [item], **shown, **rules},
        "/v1/rank": {"user": user, "candidates": [other, item], "owned": "allow", "preview": True},
        "/v1/similar": {"items": [item], **shown},
        "/v1/together": {"items": [item], "user": user, **shown},
        "/v1/trending": {"exclude": [item], **shown},
        "/v1/audience": {"items": [item], "k": 5, "reasons": True},
        "/v1/history": {"history": [item, {"item": other, "type": "cart"}]},
        "/v1/profile": {"history": [item, other]},
        "/v1/explanation": {"history": [item], "item": other},
        "/v1/predictions": {"user": user, "items": [item, other]},
        "/v1/events": {"events": []},
        "/v1/items": {"items": []},
        "/v1/users": {"users": []},
        "/v1/hidden": {"hide": [], "show": []},
        "/v1/retractions": {"ids": ["no-such-event"]},
        "/v1/merges": {"user": "no-such-visitor", "into": "no-such-user"},
    }
    schema = deepcopy(schema)
    for path, operations in schema["paths"].items():
        if "requestBody" in (post := operations.get("post", {})):
            post["requestBody"]["content"]["application/json"]["example"] = bodies[path]
        for parameter in operations.get("delete", {}).get("parameters", ()):
            parameter["example"] = f"no-such-{parameter['name']}"
        for parameter in operations.get("get", {}).get("parameters", ()):
            if parameter["name"] == "preview":
                parameter["example"] = True
            elif parameter["required"]:
                value = user if parameter["name"] == "user" else item
                is_list = parameter["schema"].get("type") == "array"
                parameter["example"] = [value] if is_list else value
    return schema
