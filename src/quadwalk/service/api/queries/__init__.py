"""The routes that query the model."""

from fastapi import APIRouter

from quadwalk.service.api.queries import lists, users

router = APIRouter(routes=[*lists.router.routes, *users.router.routes])
