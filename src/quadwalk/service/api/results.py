"""The route that tells how served lists do."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from quadwalk.service.api.dependencies import Registry, new_router
from quadwalk.service.api.fields import StrictModel
from quadwalk.service.results import LiveResults, live_results

router = new_router("results", uses_store=True)


class ResultsParams(StrictModel):
    days: int = Field(30, ge=1, le=3660, description="How many days to cover, up to today.")


@router.get("/results")
async def results(params: Annotated[ResultsParams, Query()], registry: Registry) -> LiveResults:
    """Lists, clicks and purchases by place, model and day, and the verdict of a trial."""
    await registry.save_lists()
    return await registry.on_store(lambda store: live_results(store.primary, params.days))
