"""Time quadwalk beside similaripy, Surprise and implicit: python benchmarks/peers.py CASES

`make peers` installs them. Given a folder of cases, each comparison takes its usual ones.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import similaripy
import surprise
from harness import (
    CASES_HELP,
    Case,
    Timed,
    best_times,
    describe_machine,
    duration,
    find_cases,
    heading,
    note,
    row,
    timed,
    warm_up,
)
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import quadwalk as qw
from quadwalk.evaluation import measure
from quadwalk.kernels.threads import thread_count

K = 20
ALPHA, BETA, NEIGHBOURS = 0.7, 0.3, 200
BLOCK_SIZES = [0, 8192]  # similaripy's default, and one that keeps its sums in the cache
FACTORS, ITERATIONS = 128, 15
# Confidence and regularisation. They hardly change ALS's time, so each round tries one pair.
ALS_SETTINGS = [(3, 40), (20, 60), (80, 100)]


def as_matrix(data: qw.Data) -> csr_matrix:
    """Users by items, numbered as in `data`, with a 1 for each pair."""
    pairs = data.codes.select("user", "item").unique().to_numpy().astype(np.int32)
    shape = len(data.users), len(data.items)
    return csr_matrix((np.ones(len(pairs), np.float32), tuple(pairs.T)), shape)


def as_lists(data: qw.Data, users: np.ndarray, items: np.ndarray, scores: np.ndarray):
    """A peer's numbered results as the table that `measure` takes."""
    return pl.DataFrame(
        {
            "user": data.users.gather(users),
            "item": data.items["item"].gather(items),
            "score": scores,
        }
    ).with_columns(rank=pl.col("score").rank("ordinal", descending=True).over("user"))


def accuracy(case: Case, lists: pl.DataFrame) -> tuple[float, float]:
    """Recall@20, averaged over users, and NDCG@10."""
    deep, top = (measure(case.split, lists, k).values for k in (K, 10))
    return deep["user_recall"], top["ndcg"]


def against_similaripy(cases: Sequence[Case], rounds: int) -> None:
    warm_up("rp3beta")
    heading("Case", "Library", "Fit", "Ratio", "Lists", "Ratio", f"Recall@{K}")
    for case in cases:
        compare_rp3beta(case, rounds)
    note(
        f"`rp3beta` with alpha {ALPHA}, beta {BETA} and {NEIGHBOURS} neighbours; {K} items for "
        f"every user; all cores; best of {rounds}. quadwalk starts from the events as read, builds "
        "its graph, and ends with a ranked table of text ids. similaripy is handed its sparse "
        "matrix and the transpose ready made, gets the quicker of two block sizes, and ends with "
        "an unranked sparse matrix."
    )


def compare_rp3beta(case: Case, rounds: int) -> None:
    def pair(ours: Callable, theirs: Callable) -> tuple[Timed, Timed]:
        theirs = partial(theirs, verbose=False, num_threads=thread_count())
        variants = {f"blocks of {size}": partial(theirs, block_size=size) for size in BLOCK_SIZES}
        own, *others = best_times({"quadwalk": ours, **variants}, rounds).values()
        return own, min(others, key=lambda run: run.wall)

    data, matrix, walk = case.train, as_matrix(case.train), {"alpha": ALPHA, "beta": BETA}
    fits = pair(
        partial(qw.fit, data, "rp3beta", neighbours=NEIGHBOURS, **walk),
        partial(
            similaripy.rp3beta, matrix.T.tocsr(), matrix, k=NEIGHBOURS, format_output="csr", **walk
        ),
    )
    model, table = (fit.result for fit in fits)
    lists = pair(
        partial(model.recommend, k=K),
        partial(similaripy.dot_product, matrix, table, K, filter_cols=matrix, format_output="coo"),
    )
    ours, theirs = (run.result for run in lists)
    theirs.eliminate_zeros()  # short lists are padded
    tables = {"quadwalk": ours, "similaripy": as_lists(data, theirs.row, theirs.col, theirs.data)}
    for side, (name, listed) in enumerate(tables.items()):
        times = [cell for runs in (fits, lists) for cell in ratio(runs[side].wall, runs[0].wall)]
        row(case.name, label(name), *times, f"{accuracy(case, listed)[0]:.4f}")


def against_surprise(cases: Sequence[Case], rounds: int) -> None:
    warm_up("cwqg")
    heading("Case", "Library", "Method", "Fit and predict", "Ratio", "MAE")
    for case in cases:
        compare_ratings(case, rounds)
    note(
        f"Fitting, then predicting every test rating; best of {rounds}. quadwalk starts from the "
        "events as read and builds its graph, on all cores. Surprise is handed its training set "
        "ready made, keeps its defaults (40 neighbours by mean squared difference), and can use "
        "one core only."
    )


def compare_ratings(case: Case, rounds: int) -> None:
    columns = "user", "item", "rating"
    data, train, test = case.train, case.train.events.select(columns), case.test.events
    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    trainset = surprise.Dataset.load_from_df(train.to_pandas(), reader).build_full_trainset()
    pairs, testset = test.select("user", "item"), test.select(columns).rows()

    def knn(user_based: bool) -> list[float]:
        method = surprise.KNNWithMeans(sim_options={"user_based": user_based}, verbose=False)
        return [prediction.est for prediction in method.fit(trainset).test(testset)]

    ours = best_times({"`cwqg`": lambda: qw.fit(data, "cwqg").predict(pairs)["rating"]}, rounds)
    kinds = {"KNNWithMeans, by user": True, "KNNWithMeans, by item": False}
    theirs = best_times({name: partial(knn, by_user) for name, by_user in kinds.items()}, rounds)
    for library, runs in (("quadwalk", ours), ("scikit-surprise", theirs)):
        for method, run in runs.items():
            error = np.abs(np.asarray(run.result) - test["rating"].to_numpy()).mean()
            times = ratio(run.wall, ours["`cwqg`"].wall)
            row(case.name, label(library), method, *times, f"{error:.4f}")


def against_implicit(cases: Sequence[Case], rounds: int) -> None:
    warm_up("quad")
    heading("Case", "Method", "Fit", "Lists", "Both", "Ratio", f"Recall@{K}", "NDCG@10")
    for case in cases:
        compare_defaults(case, rounds)
    note(
        f"A fit and {K} items for every user, on all cores; best of {rounds}. `quad` is "
        f"`qw.fit(data, aim='any').recommend(k={K})`: it builds its graph, tunes itself, uses any "
        f"ratings, times and categories, and ends with a table of text ids. "
        f"ALS is {label('implicit')} "
        f"with {FACTORS} factors and {ITERATIONS} iterations, and BLAS on one thread as it "
        "advises. It is handed its matrix of ones ready made, and ends with arrays. Each round "
        "tries another (confidence, regularisation), and the best on the test rows is shown; its "
        "time is that of one run, with no tuning. Its last row lifts the BLAS limit for the lists."
    )


def compare_defaults(case: Case, rounds: int) -> None:
    data, matrix, repeats = case.train, as_matrix(case.train), case.repeats
    users = np.arange(matrix.shape[0], dtype=np.int32)
    times: dict[str, list[tuple[float, float]]] = {"quad": [], "als": [], "threaded": []}
    scores = {}
    for confidence, penalty in ALS_SETTINGS[:rounds]:
        fit = timed(lambda: qw.fit(data, repeats=repeats, aim="any"))
        ours = timed(partial(fit.result.recommend, k=K))
        times["quad"].append((fit.wall, ours.wall))

        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(
                FACTORS,
                penalty,
                confidence,
                iterations=ITERATIONS,
                num_threads=thread_count(),
                random_state=0,
            )
            fit = timed(partial(als.fit, matrix, show_progress=False))
            recommend = partial(als.recommend, users, matrix, K, not repeats)
            theirs = timed(recommend)
        times["als"].append((fit.wall, theirs.wall))
        times["threaded"].append((fit.wall, timed(recommend).wall))
        lists = as_lists(data, users.repeat(K), *(array.ravel() for array in theirs.result))
        scores[f"ALS ({confidence}, {penalty})"] = accuracy(case, lists)

    best = max(scores, key=scores.__getitem__)
    shown = {
        "quad": ("`quad`", accuracy(case, ours.result)),
        "als": (best, scores[best]),
        "threaded": ("The same, BLAS threads for lists", scores[best]),
    }
    for name, (method, measures) in shown.items():
        parts = min(times[name], key=sum)
        both = ratio(sum(parts), min(map(sum, times["quad"])))
        row(case.name, method, *map(duration, parts), *both, *(f"{m:.4f}" for m in measures))


def ratio(seconds: float, ours: float) -> tuple[str, str]:
    return duration(seconds), f"{seconds / ours:.2f}"


def label(library: str) -> str:
    return library if library == "quadwalk" else f"{library} {version(library)}"


PEERS = {
    "similaripy": (against_similaripy, ["gowalla", "yelp2018"]),
    "surprise": (against_surprise, ["ml100k-fold1"]),
    "implicit": (against_implicit, ["gowalla", "yelp2018", "beauty-next", "ml1m-random"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help=CASES_HELP)
    parser.add_argument("--peer", choices=PEERS, action="append", help="all three by default")
    most = len(ALS_SETTINGS)
    parser.add_argument("--rounds", type=int, default=most, choices=range(1, most + 1))
    options = parser.parse_args()
    chosen = [PEERS[peer] for peer in options.peer or PEERS]
    plan = [(compare, find_cases(options.cases, usual)) for compare, usual in chosen]
    describe_machine()
    note("A ratio is a time over quadwalk's. No time includes reading files or compiling kernels.")
    for compare, cases in plan:
        compare(cases, options.rounds)


if __name__ == "__main__":
    main()
