"""The routes, in the order in which they are built and nominate candidates."""

from quadwalk.methods.quad.routes.base import Route
from quadwalk.methods.quad.routes.categories import ThroughCategories
from quadwalk.methods.quad.routes.factors import Factors
from quadwalk.methods.quad.routes.habits import Habits
from quadwalk.methods.quad.routes.neighbours import SimilarUsers
from quadwalk.methods.quad.routes.ridge import Ridge
from quadwalk.methods.quad.routes.sessions import SimilarSessions
from quadwalk.methods.quad.routes.standing import Standing
from quadwalk.methods.quad.routes.time import ThroughTime
from quadwalk.methods.quad.routes.users import ThroughUsers

_ALL: list[type[Route]] = [
    Habits,
    ThroughTime,
    SimilarSessions,
    ThroughUsers,
    SimilarUsers,
    ThroughCategories,
    Factors,
    Ridge,
    Standing,
]
ROUTES = {route.name: route for route in _ALL}
