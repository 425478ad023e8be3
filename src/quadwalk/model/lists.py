"""From a ranking to finished lists: each user's own filters, caps, calibration and paging."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from quadwalk.kernels.lists import calibrate
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import single
from quadwalk.model.arguments import RuleError
from quadwalk.model.ranking import Lists, Ranking
from quadwalk.model.request import Request
from quadwalk.model.rules import Caps, narrowed, without

# How many items each round ranks under caps; the last number repeats. They do not depend on the
# list's length, so that every page sees the same rounds. Deeper rounds are fewer but slower.
_CAPPED_DEPTHS = (48, 192, 512)
_EXCLUDED_SPARES = 100  # the most that a batch fetches to make up for users' own exclusions
_ONLY_DEPTH = 48  # at which a batch looks for users' own allowed items, as for "buy again"
_CALIBRATION_SPARES = 100  # how far below the list calibration may look for a better mix
_MAX_PAGES = 100  # where each page needs all those before it
_NOTHING = np.empty(0, np.uint32)


class UserFilters(NamedTuple):
    """Filters that differ within a block, each (n_users, n_items) with ascending rows.

    They are kept apart from `Criteria.excluded`, as a filter must not change any score.
    """

    only: Sequence[Sparse] = ()
    exclude: Sparse | None = None

    @property
    def any(self) -> bool:
        return bool(self.only) or self.exclude is not None

    def apply(self, ranking: Ranking, user: int) -> Ranking:
        """One user's ranking, with their filters in its mask."""
        mask, row = ranking.criteria.mask, np.array([user])
        for allowed in self.only:
            mask = narrowed(mask, allowed.take(row).indices)
        if self.exclude is not None:
            mask = without(mask, self.exclude.take(row).indices)
        return ranking.row(user).masked(mask)


def make_lists(ranking: Ranking, request: Request, filters: UserFilters) -> Lists:
    users, quotas = (
        ranking.histories.height,
        ranking.method.has_quotas,
    )
    # Quotas and calibration choose a list as a whole, so it is not the start of a longer one.
    by_page = request.offset > 0 and (quotas or request.calibration > 0)
    if by_page and request.offset > _MAX_PAGES * request.k:
        raise RuleError("offset", f"at most {_MAX_PAGES} pages under calibration or quotas")
    if users == 0:
        return ranking.top(request.k)
    is_shortlist = request.caps is not None or request.calibration > 0
    if by_page or (filters.only and is_shortlist) or (filters.any and (quotas or users == 1)):
        each = (filters.apply(ranking, user) for user in range(users))
        lists = Lists.stack(_one_list(own, request, by_page) for own in each)
    else:
        lists = _select(ranking, request.offset + request.k, request, filters)
    if request.offset:
        places = lists.entries.positions - request.offset
        lists = lists.where((places >= 0) & (places < request.k))
    # Under a narrower mask, a later round may find a better item than an earlier one did.
    return lists if request.caps is None else lists.best_first()


def _one_list(ranking: Ranking, request: Request, by_page: bool) -> Lists:
    stop = request.offset + request.k
    size = request.k if by_page else stop
    shown = Lists(Sparse.empty(1, len(ranking.criteria.mask)), np.zeros(0, np.bool_))
    while len(shown.fallback) < stop and ranking.criteria.mask.any():
        page = _select(ranking, size, request, UserFilters(), shown.entries.indices)
        shown = Lists.stack([shown, page]).as_one_row()
        if len(page.fallback) < size:
            break
    return shown


def _select(
    ranking: Ranking, k: int, request: Request, filters: UserFilters, shown: np.ndarray = _NOTHING
) -> Lists:
    """`k` items for each user. `shown` are a single user's earlier pages."""
    catalogue = ranking.method.catalogue
    calibrating = request.calibration > 0 and catalogue.categories.width > 0
    depth = min(k + _CALIBRATION_SPARES * calibrating, catalogue.size)
    if calibrating or request.caps is not None:  # these choose among more than they keep
        ranking = ranking._replace(criteria=ranking.criteria._replace(exact=False))
    if ranking.histories.height == 1 and not filters.any:
        lists = _best_for_one(ranking, depth, request.caps, shown)
    else:
        lists = _best_for_many(ranking, depth, request.caps, filters)
    if not calibrating:
        return lists
    mixes, shares = catalogue.mix(catalogue.tastes(ranking.histories)), catalogue.category_shares
    return lists.where(calibrate(lists.entries, mixes, shares, k, request.calibration))


def _best_for_many(ranking: Ranking, k: int, caps: Caps | None, filters: UserFilters) -> Lists:
    """Fetch more than `k`, drop what the rules forbid, and redo singly any list left short."""
    if caps is None and not filters.any:
        return ranking.top(k)
    spares = 0 if filters.exclude is None else min(filters.exclude.lengths.max(), _EXCLUDED_SPARES)
    depth = k if caps is None else _CAPPED_DEPTHS[0]
    spares = max(spares, _ONLY_DEPTH - depth) if filters.only else spares
    lists = ranking.top(depth + int(spares))
    has_more = lists.entries.lengths >= depth
    if filters.exclude is not None:
        lists = lists.where(~filters.exclude.contains(lists.entries.rows, lists.entries.indices))
    for allowed in filters.only:
        lists = lists.where(allowed.contains(lists.entries.rows, lists.entries.indices))
    lists = lists.where(lists.entries.positions < depth)
    if caps is not None:
        lists = lists.where(caps.admit(lists.entries, k))
    if not (short := has_more & (lists.entries.lengths < k)).any():
        return lists
    users = np.flatnonzero(short)
    redone = [
        _best_for_one(filters.apply(ranking, user), k, caps, _NOTHING) for user in users.tolist()
    ]
    return lists.with_rows(users, Lists.stack(redone))


def _best_for_one(ranking: Ranking, k: int, caps: Caps | None, shown: np.ndarray) -> Lists:
    """Take the best items that fit the caps; while short, rank again without the full groups."""
    mask = ranking.criteria.mask
    if caps is None:
        return (ranking.masked(without(mask, shown)) if len(shown) else ranking).top(k)
    taken, rounds = shown, list[Lists]()
    for depth in chain(_CAPPED_DEPTHS, repeat(_CAPPED_DEPTHS[-1])):
        if len(taken):
            mask = without(mask, taken)
            caps.close_full_groups(mask, taken)
            if rounds and not mask.any():
                break
        found = ranking.masked(mask).top(depth)
        both = np.concatenate([taken, found.entries.indices])
        admitted = caps.admit(single(both, len(mask)), len(shown) + k)
        rounds.append(found.where(admitted[len(taken) :]))
        taken = both[admitted]
        if len(taken) == len(shown) + k or len(found.fallback) < depth:
            break
    return rounds[0] if len(rounds) == 1 else Lists.stack(rounds).as_one_row()
