"""The routes under /v1, and the shapes of what goes in and out."""

from quadwalk.service.api import asking, catalogue, changing

ROUTERS = (asking.router, changing.router, catalogue.router)
