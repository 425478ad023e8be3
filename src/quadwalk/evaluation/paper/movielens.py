"""Getting MovieLens 100k and its five published folds."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.evaluation.splits import PAIR, Split
from quadwalk.io import read, read_pairs

URL = "https://files.grouplens.org/datasets/movielens/ml-100k.zip"
CHECKSUM = "md5:0e33842e24a9c977be4e0107933c0723"  # as GroupLens publishes it
_TESTS = [f"u{fold}.test" for fold in range(1, 6)]


def download() -> Path:
    """The unpacked folder, fetched once into the user's cache."""
    with needs_extra("report"):
        import pooch
    cache = pooch.os_cache("quadwalk")
    try:
        pooch.retrieve(URL, CHECKSUM, "ml-100k.zip", cache, pooch.Unzip(extract_dir="."))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise QuadwalkError(
            f"could not download {URL} ({cause}); unpack that archive yourself and pass its "
            "folder: quadwalk reproduce ml-100k -o paper"
        ) from error
    return Path(cache) / "ml-100k"


def read_folds(folder: Path) -> list[Split]:
    """The folds as the paper uses them: without times, and with every test rating scored."""
    for name in ("u.data", "u.item", *_TESTS):
        if not (folder / name).is_file():
            raise QuadwalkError(f"{folder}: not a MovieLens 100k folder, as it has no {name}")
    data = read(folder)
    data = replace(data, codes=data.codes.drop("time"))
    pairs, folds = data.events.select(PAIR), []
    for name in _TESTS:
        test = read_pairs(folder / name).unique().with_columns(hidden=pl.lit(True))
        mask = pairs.join(test, on=PAIR, how="left", maintain_order="left")["hidden"]
        split = Split.from_mask(data, mask.is_not_null(), new_items=True)
        folds.append(replace(split, cold_start={}))
    return folds
