import warnings

import pytest

import quadwalk as qw
from quadwalk.generated import generate


@pytest.fixture(autouse=True)
def numerical_warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture(scope="session")
def tables():
    """Generated ratings with times, enough for the blend to be learned, and their films."""
    return generate(users=800, items=400, events=16_000, seed=3)


@pytest.fixture(scope="session")
def model(tables):
    return qw.fit(qw.read(*tables))


@pytest.fixture(scope="session")
def facts():
    """One section of a model's `info`, by name."""
    return lambda model, section: dict(model.info().filter(section=section)["name", "value"].rows())
