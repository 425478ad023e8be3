"""List ids, live results and trials."""

import time

import numpy as np
import pytest
from scipy.stats import binomtest

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.service import limits
from quadwalk.service.store.results import ArmTotals
from quadwalk.service.trial import compare, wilson_interval

DATA = qw.read(*generate(users=30, items=40, events=400))
TRIALS = 2000


@pytest.fixture
def site(open_site, store_url):
    return open_site(qw.fit(DATA, "popular"), store_url)


@pytest.fixture
def trial(open_site, store_url, tmp_path):
    qw.fit(DATA, "popular").save(other := tmp_path / "other.qw")
    return open_site(qw.fit(DATA, "rp3beta"), store_url, challenger=other, share=0.3)


def cite(site, served, rank=0, user="u", **fields):
    event = {"user": user, "item": served["items"][rank]["item"], "recommendation": served["id"]}
    reply = site.post("events", events=[event | fields])
    assert reply["accepted"] == 1
    return reply["credited"]


def test_an_event_is_credited_once_and_only_for_an_item_of_the_list(site):
    first, second, *_ = [site.about("u", "recommendations", k=3) for _ in range(4)]
    alike = site.get("items/4/similar")
    assert first["id"] != second["id"] and first["model"] == "champion"
    assert site.history("u") is None and site.get("model")["pending"] == 0  # shown is not liked

    assert [cite(site, first, rank, type="view") for rank in (0, 0, 1)] == [1, 0, 1]
    assert [cite(site, first), cite(site, first), cite(site, alike, type="view")] == [1, 0, 1]
    outside = site.listed("stranger", k=30)[-1]
    altered = ("B" if second["id"][0] == "A" else "A") + second["id"][1:]
    for fields in (
        {"item": outside},
        {"quantity": -1},
        {"type": "cart"},
        {"recommendation": altered},
        {"recommendation": "é"},
    ):
        assert cite(site, second, **fields) == 0

    results = site.get("results")
    counts = [
        [row[name] for name in ("place", "lists", "clicks", "purchases")]
        for row in results["results"]
    ]
    assert counts == [["recommendations", 5, 2, 1], ["similar", 1, 1, 0]]
    row = results["totals"][0]
    assert (row["click_rate"], row["click_interval"]) == (0.2, list(wilson_interval(1, 5)))
    metrics = site.http.get("/metrics").text
    assert 'quadwalk_clicks_total{model="champion",place="recommendations"} 2.0' in metrics


def test_a_list_earns_for_its_own_day_until_it_expires(site, monkeypatch):
    served, now = site.about("u", "recommendations"), time.time()
    for days, credited in ((2, 1), (limits.CREDIT_DAYS + 2, 0)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        assert cite(site, served, rank=credited, type="view") == credited
    site.listed("u")
    old, new = site.get("results", days=60)["results"]
    assert (old["lists"], old["clicks"], new["lists"], new["clicks"]) == (1, 1, 1, 0)
    assert site.store.primary.value("SELECT count(*) FROM credits") == 0


def test_a_user_always_meets_one_model_and_both_follow_events(trial):
    users = [str(number) for number in range(200)]
    met = {user: trial.about(user, "recommendations")["model"] for user in users}
    tried = [user for user in users if met[user] == "challenger"]
    assert 35 < len(tried) < 85  # four standard deviations
    assert trial.post("recommendations", history=["4"])["model"] == "champion"
    served = trial.about(tried[0], "recommendations")
    assert {entry["source"] for entry in served["items"]} == {"popular"}
    cite(trial, served, user=tried[0], id="bought")
    assert served["items"][0]["item"] not in trial.listed(tried[0])

    trial.refit()
    for model in (trial.served(), trial.served("challenger"), qw.load(trial.config.challenger)):
        assert "bought" in model.events["id"]
    trial.stop()
    trial.start()
    assert all(trial.about(user, "recommendations")["model"] == met[user] for user in users[:40])
    outcome = trial.get("results")["trial"]
    assert outcome["users"] == {"champion": 200 - len(tried), "challenger": len(tried)}
    assert outcome["purchases"]["per_user"] == {"champion": 0, "challenger": 1 / len(tried)}
    assert outcome["purchases"]["verdict"] == "too early"


def test_forgetting_takes_a_user_out_of_a_trial(trial):
    served = trial.about("leaver", "recommendations")
    cite(trial, served, user="leaver", type="view")
    trial.listed("leaver")  # not saved yet
    trial.forget("leaver")
    cite(trial, served, 1, user="other", type="view")
    assert sum(trial.get("results")["trial"]["users"].values()) == 0


def test_an_ended_trial_keeps_its_verdict_and_a_new_one_starts_afresh(trial):
    trial.listed("u")
    assert trial.get("results")["trial"]["ended"] is None
    trial.store.set_trial(None, 0)
    assert {trial.settle().about(str(n), "recommendations")["model"] for n in range(20)} == {
        "champion"
    }
    outcome = trial.get("results")["trial"]
    assert outcome["ended"] and sum(outcome["users"].values()) == 1
    trial.store.set_trial("other.qw", 0.5)
    assert sum(trial.settle().get("results")["trial"]["users"].values()) == 0


@pytest.mark.parametrize(("successes", "total"), [(0, 10), (3, 40), (7, 7)])
def test_the_interval_of_a_rate_is_wilsons(successes, total):
    expected = binomtest(successes, total).proportion_ci(method="wilson")
    assert wilson_interval(successes, total) == pytest.approx(tuple(expected))


def simulated(users, share, lift, trials=TRIALS):
    """Generated users, who differ widely in how many lists they see and how readily they click."""
    chance = np.random.default_rng(0)

    def arm(size, factor):
        lists = np.ceil(chance.lognormal(1, 1, size))
        clicks = chance.poisson(factor * lists * chance.beta(1, 15, size))
        return ArmTotals(size, int((clicks > 0).sum()), int(clicks.sum()), int((clicks**2).sum()))

    sizes = chance.binomial(users, share, trials).tolist()
    return [compare(arm(users - size, 1), arm(size, 1 + lift)) for size in sizes]


@pytest.mark.parametrize(("users", "share"), [(600, 0.5), (3500, 0.1)])
def test_equal_models_are_called_different_in_about_5_percent_of_trials(users, share):
    verdicts = [outcome.verdict for outcome in simulated(users, share, lift=0)]
    given = [verdict for verdict in verdicts if verdict != "too early"]
    wrong = sum(verdict.endswith("better") for verdict in given) / len(given)
    print(f"{wrong:.3f} of {len(given)}")
    assert len(given) > 0.9 * TRIALS and 0.035 < wrong < 0.065


def test_a_known_lift_is_found():
    outcomes = simulated(20_000, 0.5, lift=0.15, trials=300)
    found = np.mean([outcome.verdict == "challenger is better" for outcome in outcomes])
    covered = np.mean([outcome.interval[0] < 0.15 < outcome.interval[1] for outcome in outcomes])
    print(f"found {found:.3f}, covered {covered:.3f}")
    assert found > 0.9 and 0.91 < covered < 0.99
    assert np.mean([outcome.lift for outcome in outcomes]) == pytest.approx(0.15, abs=0.01)


def test_few_users_are_too_few_but_a_challenger_that_nobody_clicks_loses():
    assert {outcome.verdict for outcome in simulated(100, 0.5, 1, trials=50)} == {"too early"}
    assert compare(ArmTotals(900, 300, 400, 700), ArmTotals(500)).verdict == "champion is better"
