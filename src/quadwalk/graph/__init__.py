"""The four-part graph: categories, users, items and categories again."""

from quadwalk.graph.catalogue import Catalogue, RatingScale
from quadwalk.graph.events import Events, Histories
from quadwalk.graph.graph import Graph

__all__ = ["Catalogue", "Events", "Graph", "Histories", "RatingScale"]
