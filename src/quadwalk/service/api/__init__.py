"""The routes under /v1, and the shapes of what goes in and out."""

from quadwalk.service.api import asking, catalogue, changing

ROUTERS = (asking.busiest, asking.router, changing.router, catalogue.router)
