"""Time each place and rule on a saved model: python benchmarks/rules.py MODEL

The model's items get generated prices and makers, on which the rules act.
"""

import argparse
from collections.abc import Callable
from itertools import count, cycle
from pathlib import Path

from features import median_seconds
from harness import describe_machine, duration, heading, row
from workloads import SHOP_RULES, with_prices_and_makers

import quadwalk as qw


def jobs(model: qw.Model) -> dict[str, Callable[[], object]]:
    users = cycle(model.users.sample(200, with_replacement=True, seed=0))
    items = cycle(model.events["item"].sample(200, with_replacement=True, seed=0))
    prices, last_week = count(30.001, 0.001), model.recommend()
    visits = model.events.head(100_000)
    return {
        "One list": lambda: model.recommend(next(users)),
        "One list with `where`, `boost` and `at_most`": lambda: model.recommend(
            next(users), **SHOP_RULES
        ),
        "The same with new values": lambda: model.recommend(
            next(users), **SHOP_RULES | {"params": {"most": next(prices)}}
        ),
        "Buy again": lambda: model.recommend(next(users), owned="only"),
        "The third page": lambda: model.recommend(next(users), offset=20),
        "Similar": lambda: model.similar(next(items)),
        "Similar and dearer": lambda: model.similar(next(items), where="price > page.price"),
        "Together": lambda: model.together(next(items)),
        "Together, for a customer's cart of three": lambda: model.together(
            [next(items) for _ in range(3)], user=next(users)
        ),
        "Trending": model.trending,
        "An audience of 500": lambda: model.audience(next(items), 500),
        "All lists": model.recommend,
        "All lists with those rules, less last week's": lambda: model.recommend(
            exclude=last_week, **SHOP_RULES
        ),
        f"Visitors with {len(visits):,} events": lambda: model.recommend(histories=visits),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = qw.load(parser.parse_args().model)
    model = model.with_items(with_prices_and_makers(model.items.select("item")))
    describe_machine()
    print(model)
    heading("Call", "Median time")
    for name, job in jobs(model).items():
        job()
        row(name, duration(median_seconds(job)))


if __name__ == "__main__":
    main()
