import warnings

import numpy as np
import polars as pl
import pytest

import quadwalk as qw

TOPICS = [
    "garden soil tomato compost seed pruning",
    "guitar chord melody rhythm piano singing",
    "bread oven dough baking flour pastry",
    "planet galaxy telescope orbit comet star",
    "football goal league striker match coach",
    "python compiler database algorithm server code",
]
PER_TOPIC = 40


@pytest.fixture(autouse=True)
def numerical_warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture(scope="package")
def library():
    """Generated events, books and readers. A reader keeps to the topic of their club.

    A book's id is its topic and number, as "2-17". Those from number 36 on have no events.
    """
    random = np.random.default_rng(0)
    books = [
        (f"{topic}-{number}", " ".join(random.choice(words.split(), 3, replace=False)))
        for topic, words in enumerate(TOPICS)
        for number in range(PER_TOPIC)
    ]
    events = [
        (f"u{user}", f"{user % len(TOPICS)}-{number}")
        for user in range(900)
        for number in random.choice(36, 8, replace=False)
    ]
    readers = [(f"u{user}", f"club {user % len(TOPICS)}", 20 + user % 47) for user in range(906)]
    return (
        pl.DataFrame(events, ["user", "item"], orient="row"),
        pl.DataFrame(books, ["item", "title"], orient="row"),
        pl.DataFrame(readers, ["user", "club", "age"], orient="row"),
    )


@pytest.fixture(scope="package")
def model(library):
    return qw.fit(qw.read(*library))


@pytest.fixture(scope="package")
def topics():
    """The topics of a list's items."""
    return lambda listed: {item.split("-")[0] for item in listed["item"]}


@pytest.fixture(scope="package")
def new_books(library):
    return library[1].join(library[0], on="item", how="anti")["item"].to_list()
