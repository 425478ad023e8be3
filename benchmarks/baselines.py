"""The peers of the accuracy benchmark, and the settings that each is tuned over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import similaripy
import surprise
from cases import Partition, Recipe
from datasets import DAY, Tables
from implicit.cpu.als import AlternatingLeastSquares
from lightfm import LightFM
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

from quadwalk.kernels.threads import thread_count

EASE_ITEMS = 12_000  # the most popular; EASE inverts a dense matrix of this side
BLOCK_USERS = 512

# From test users' positions in `Problem.queries` to scores of shape (n_positions, n_items).
Scorer = Callable[[np.ndarray], np.ndarray]


@dataclass
class Problem:
    """A partition as matrices. For basket completion, the rows are baskets and not users."""

    tables: Tables
    partition: Partition
    recipe: Recipe

    @cached_property
    def train(self) -> pl.DataFrame:
        train = self.partition.train
        return train.with_columns(user="basket") if self.recipe.together else train

    @cached_property
    def queries(self) -> pl.Series:
        return self.partition.test["user"].unique().sort()

    @cached_property
    def users(self) -> pl.Series:
        return pl.concat([self.queries, self.train["user"].sort()]).unique(maintain_order=True)

    @cached_property
    def items(self) -> pl.Series:
        tables = self.train, self.partition.visits, self.tables.items
        return pl.concat([table["item"] for table in tables if table is not None]).unique().sort()

    def matrix(self, half_life: float | None = None, least_rating: float | None = None) -> Any:
        """Shape (n_users, n_items), with the test users first. Visits are left out."""
        return self._matrix(self.train, self.users, half_life, least_rating)

    def histories(self, half_life: float | None = None, least_rating: float | None = None) -> Any:
        """Shape (n_queries, n_items)."""
        events = self.train if self.partition.visits is None else self.partition.visits
        return self._matrix(events, self.queries, half_life, least_rating)

    def _matrix(
        self, events: pl.DataFrame, users: pl.Series, half_life: float | None, least: float | None
    ) -> Any:
        """A 1 for each pair or, given a half-life in days, the sum of its decayed events."""
        events = events.filter(pl.col("user").is_in(users.implode()))
        if least is not None:
            events = events.filter(pl.col("rating") >= least)
        if half_life is None or "time" not in events:
            events = events.unique(["user", "item"]).with_columns(weight=1.0)
        else:
            # A history ages from its own last event, and the training matrix from the last of all.
            end = (
                pl.col("time").max().over("user") if users is self.queries else pl.col("time").max()
            )
            events = events.with_columns(weight=0.5 ** ((end - pl.col("time")) / DAY / half_life))
        places = _places(events["user"], users), _places(events["item"], self.items)
        weights = events["weight"].to_numpy().astype(np.float32)
        return sparse.csr_matrix((weights, places), (len(users), len(self.items)))

    @cached_property
    def item_features(self) -> Any:
        return _tfidf(self.items, self.tables.items)

    @cached_property
    def user_features(self) -> Any:
        return _tfidf(self.users, self.tables.users)

    def lists(self, score: Scorer, k: int) -> pl.DataFrame:
        """user, rank, item"""
        owned, only, blocks = self.histories(), self.partition.only, []
        barred = [] if only is None else ~self.items.is_in(only["item"].implode()).to_numpy()
        for start in range(0, len(self.queries), BLOCK_USERS):
            rows = np.arange(start, min(start + BLOCK_USERS, len(self.queries)))
            scores = np.array(score(rows), np.float32)
            scores[:, barred] = -np.inf
            if not self.recipe.repeats:
                scores[owned[rows].nonzero()] = -np.inf
            top = np.argpartition(-scores, k)[:, :k]
            order = np.argsort(-np.take_along_axis(scores, top, 1))
            blocks.append(np.take_along_axis(top, order, 1))
        rows, ranks = np.indices((len(self.queries), k)).reshape(2, -1)
        items = self.items.gather(np.concatenate(blocks).ravel())
        return pl.DataFrame({"user": self.queries.gather(rows), "rank": ranks + 1, "item": items})


def _places(ids: pl.Series, known: pl.Series) -> np.ndarray:
    return ids.cast(pl.Enum(known)).to_physical().to_numpy().astype(np.int32)


def _tfidf(ids: pl.Series, table: pl.DataFrame | None) -> Any:
    """Shape (n_ids, n_terms): the words of titles, and each value of any other text column."""
    if table is None:
        return None
    rows = ids.to_frame().join(table, on=ids.name, how="left", maintain_order="left")
    terms = [
        pl.col(name).str.to_lowercase().str.extract_all(r"\w\w+")
        if name == "title"
        else pl.col(name).str.split("|").list.eval(f"{name}=" + pl.element())
        for name in rows.drop(ids.name).select(pl.col(pl.String)).columns
    ]
    documents = rows.select(pl.concat_list(each.fill_null([]) for each in terms)).to_series()
    vectorizer = TfidfVectorizer(analyzer=list, min_df=2, dtype=np.float32)
    return vectorizer.fit_transform(documents.to_list())


def best_sellers(problem: Problem, **view: Any) -> Scorer:
    counts = problem.matrix(**view).sum(axis=0).A1
    return lambda rows: np.tile(counts, (len(rows), 1))


def own_counts(problem: Problem, **view: Any) -> Scorer:
    histories, counts = problem.histories(**view), problem.matrix().sum(axis=0).A1
    return lambda rows: histories[rows].toarray() + 1e-6 * counts / counts.max()


def rp3beta(problem: Problem, alpha: float, beta: float, k: int, **view: Any) -> Scorer:
    matrix, histories = problem.matrix(None, view.get("least_rating")), problem.histories(**view)
    table = similaripy.rp3beta(
        matrix.T.tocsr(), matrix, alpha=alpha, beta=beta, k=k, verbose=False, format_output="csr"
    )
    return lambda rows: (histories[rows] @ table).toarray()


def ease(problem: Problem, penalty: float, **view: Any) -> Scorer:
    """Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019."""
    matrix = problem.matrix(None, view.get("least_rating"))
    kept = np.argsort(-matrix.getnnz(axis=0))[:EASE_ITEMS]
    gram = (matrix[:, kept].T @ matrix[:, kept]).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    weights = np.linalg.inv(gram)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    histories = problem.histories(**view)[:, kept]

    def score(rows: np.ndarray) -> np.ndarray:
        scores = np.full((len(rows), len(problem.items)), -1e9, np.float32)
        scores[:, kept] = histories[rows] @ weights
        return scores

    return score


def als(problem: Problem, factors: int, penalty: float, confidence: float, **view: Any) -> Scorer:
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, penalty, confidence, random_state=0)
        model.fit(problem.matrix(None, view.get("least_rating")), show_progress=False)
        histories = problem.histories(**view)
        users = model.recalculate_user(np.arange(histories.shape[0]), histories)
    return lambda rows: users[rows] @ model.item_factors.T


def lightfm(problem: Problem, factors: int, epochs: int, ids: bool, **view: Any) -> Scorer:
    """WARP loss. With `ids`, each user and item has a vector of its own beside its features'."""
    matrix = problem.matrix(None, view.get("least_rating"))

    def features(described: Any, counts: np.ndarray) -> Any:
        own = sparse.diags((counts > 0).astype(np.float32))
        if described is None:
            return own.tocsr()
        return sparse.hstack([own, described], "csr") if ids else described

    users = features(problem.user_features, matrix.getnnz(axis=1))
    items = features(problem.item_features, matrix.getnnz(axis=0))
    model = LightFM(factors, loss="warp", random_state=0)
    model.fit(matrix, users, items, epochs=epochs, num_threads=thread_count())
    user_vectors = model.get_user_representations(users)[1]
    biases, item_vectors = model.get_item_representations(items)
    return lambda rows: user_vectors[rows] @ item_vectors.T + biases


def ridge(problem: Problem, penalty: float, **view: Any) -> Scorer:
    """Regression of the interactions on the new items' features, or else on the new users'."""
    by_item = problem.partition.only is not None
    matrix = problem.matrix(None, view.get("least_rating"))
    targets = matrix.T.tocsr() if by_item else matrix
    features = problem.item_features if by_item else problem.user_features
    features = sparse.hstack([features, np.ones((features.shape[0], 1), np.float32)], "csr")
    known = targets.getnnz(axis=1) > 0
    gram = (features[known].T @ features[known]).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    weights = np.linalg.solve(gram, (features[known].T @ targets[known]).toarray())
    if by_item:
        return lambda rows: (features @ weights[:, rows]).T
    return lambda rows: features[rows] @ weights


def svd_ratings(problem: Problem, **settings: Any) -> pl.Series:
    """Surprise's SVD: a rating for each test row."""
    train = problem.train.select("user", "item", "rating")
    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    trainset = surprise.Dataset.load_from_df(train.to_pandas(), reader).build_full_trainset()
    model = surprise.SVD(random_state=0, **settings).fit(trainset)
    pairs = problem.partition.test.select("user", "item").rows()
    return pl.Series([model.predict(user, item).est for user, item in pairs])


class Peer(NamedTuple):
    name: str
    fit: Callable[..., Any]
    grid: dict[str, list[Any]]  # tuning starts from the first value of each


SVD = Peer(
    "Surprise SVD",
    svd_ratings,
    {"reg_all": [0.02, 0.05, 0.1], "n_epochs": [20, 50, 100], "n_factors": [100, 200]},
)


def ranking_peers(problem: Problem, metric: str) -> Iterator[Peer]:
    """The peers that can answer this problem."""
    # For liked items, a peer may learn from the high ratings alone.
    view: dict[str, list[Any]] = {"least_rating": [None, 3, 4]} if "liked" in metric else {}
    decayed = view
    if "time" in problem.train:
        decayed = view | {"half_life": [None, 0.001, 0.03, 1, 7, 30, 120]}
    has_history = problem.histories().nnz > 0
    yield Peer("Best sellers", best_sellers, decayed)
    if problem.recipe.repeats:
        yield Peer("Own decayed counts", own_counts, decayed)
    if has_history and problem.partition.only is None:
        walk = {"beta": [0.3, 0, 0.15, 0.5, 0.7], "alpha": [0.7, 0.4, 1], "k": [200, 50, 800]}
        yield Peer("similaripy RP3beta", rp3beta, walk | decayed)
        yield Peer("EASE", ease, {"penalty": [300, 10, 30, 100, 1000, 3000]} | decayed)
        factorised = {"confidence": [3, 1, 10, 40], "penalty": [30, 3, 100], "factors": [64, 256]}
        yield Peer("implicit ALS", als, factorised | view)
    else:
        yield Peer("Ridge on features", ridge, {"penalty": [3, 0.3, 1, 10, 30, 100]} | view)
    if problem.partition.visits is None:  # LightFM has no vector for a visitor
        grid = {"ids": [True, False], "factors": [64, 200], "epochs": [20, 50]}
        yield Peer("LightFM", lightfm, grid | view)
