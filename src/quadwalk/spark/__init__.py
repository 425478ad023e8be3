"""Fitting and recommending on Apache Spark. This package moves data; the methods do the rest."""

from quadwalk.errors import needs_extra

with needs_extra("spark"):
    import pyarrow  # noqa: F401
    import pyspark  # noqa: F401

from quadwalk.spark.fitting import fit
from quadwalk.spark.recommending import recommend

__all__ = ["fit", "recommend"]
