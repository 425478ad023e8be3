import runpy
import shutil
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

from quadwalk.generated import generate


@pytest.fixture(scope="package")
def cluster():
    if not find_spec("pyspark"):
        pytest.skip('pyspark is not installed; pip install ".[spark]"')
    if not shutil.which("java"):
        pytest.skip("Spark needs Java 17 or later, and there is no java on PATH")
    return runpy.run_path(str(Path(__file__).with_name("cluster.py")))


@pytest.fixture(scope="package")
def spark(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    # Small batches and no retries: several batches to a task, and errors that come at once.
    settings = {"spark.sql.execution.arrow.maxRecordsPerBatch": 4000, "spark.task.maxFailures": 1}
    with cluster["standalone"](folder, **settings) as url, cluster["session"](url) as session:
        yield session


@pytest.fixture(scope="package")
def qs(spark):
    import quadwalk.spark

    return quadwalk.spark


@pytest.fixture(scope="package")
def spread(spark, tmp_path_factory):
    """Makes a Spark DataFrame of a Polars table, with its rows dealt over three files."""
    root, numbers = tmp_path_factory.mktemp("tables"), count()

    def spread(table):
        folder = root / str(next(numbers))
        folder.mkdir()
        for part in range(3):
            table[part::3].write_parquet(folder / f"{part}.parquet")
        return spark.read.parquet(str(folder))

    return spread


@pytest.fixture(scope="package")
def films():
    return generate(users=6000, items=600, events=110_000)
