"""The routes, in the order in which they are built and nominate candidates."""

from quadwalk.methods.quad.routes.base import Route
from quadwalk.methods.quad.routes.categories import ThroughCategories
from quadwalk.methods.quad.routes.ease import Ease
from quadwalk.methods.quad.routes.embeddings import ThroughEmbeddings
from quadwalk.methods.quad.routes.habits import Habits
from quadwalk.methods.quad.routes.item_attributes import ItemAttributes
from quadwalk.methods.quad.routes.liking import Liking
from quadwalk.methods.quad.routes.new_items import NewItems
from quadwalk.methods.quad.routes.popularity import Popularity
from quadwalk.methods.quad.routes.pure_svd import PureSvd
from quadwalk.methods.quad.routes.related import Related
from quadwalk.methods.quad.routes.sequels import Sequels
from quadwalk.methods.quad.routes.session_knn import SessionKnn
from quadwalk.methods.quad.routes.shared_neighbours import SharedNeighbours
from quadwalk.methods.quad.routes.text import ThroughText
from quadwalk.methods.quad.routes.time import ThroughTime
from quadwalk.methods.quad.routes.user_attributes import UserAttributes
from quadwalk.methods.quad.routes.user_knn import UserKnn
from quadwalk.methods.quad.routes.users import ThroughUsers

_ALL: list[type[Route]] = [
    Related,
    Sequels,
    Habits,
    ThroughTime,
    SessionKnn,
    ThroughUsers,
    SharedNeighbours,
    UserKnn,
    ThroughCategories,
    ThroughText,
    ThroughEmbeddings,
    NewItems,
    ItemAttributes,
    UserAttributes,
    PureSvd,
    Ease,
    Popularity,
    Liking,
]
ROUTES = {route.name: route for route in _ALL}
