"""The routes under /v1, with their request and response models."""

from quadwalk.service.api import catalogue, mutations, queries, results

ROUTERS = (queries.router, mutations.router, catalogue.router, results.router)
