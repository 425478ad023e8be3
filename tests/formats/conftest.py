import polars as pl
import pytest
from polars.testing import assert_frame_equal


@pytest.fixture
def assert_lists_as_then():
    """Compare a model's lists with those that were written beside the file at `path`."""

    def compare(model, path):
        histories = pl.read_csv(path.with_suffix(".histories.csv"))
        then = pl.read_csv(path.with_suffix(".csv"), schema_overrides={"item": pl.String})
        assert len(then) == 50
        for (user,), history in histories.group_by("user"):
            now = model.recommend_for(history).select("item", "score")
            expected = then.filter(user=user).drop("user")
            assert_frame_equal(now, expected, check_dtypes=False, rel_tol=1e-3)

    return compare
