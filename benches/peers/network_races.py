"""The races of Bayesian networks."""

from collections.abc import Callable
from functools import cache
from typing import Any

import network_peers as peers
import numpy as np
from datasets import DATA, Split, numeric
from evaluation_races import Job, find, race
from races import OURS, Race

ALARM = DATA / "networks" / "alarm.bif"


@cache
def alarm() -> Any:
    return peers.read(ALARM)


@cache
def grid() -> Any:
    """Each variable is a child of those above it and to its left, which makes large tables."""
    peers.pyagrum().initRandom(1)
    cells = [(row, column) for row in range(12) for column in range(12)]
    edges = [f"v{a}_{b}->v{a + 1}_{b};v{b}_{a}->v{b}_{a + 1}" for a, b in cells if a < 11]
    return peers.pyagrum().fastBN(";".join(edges))


def unlabelled(make: Callable[[], Any]) -> Callable[[], Split]:
    return lambda: Split(rows := make(), rows, np.zeros(1), np.zeros(1))


def pgmpy_climber(_: bool) -> Job:
    search = find("pgmpy.causal_discovery.HillClimbSearch")(
        scoring_method="bic-d", return_type="dag", show_progress=False
    )
    return Job(lambda X, _: list(search.fit(X).causal_graph_.edges()))


def climbing(scoring: str, **others: Any) -> Race:
    def ours(_: bool) -> Job:
        model = find("ironfit.BayesianNetwork")(scoring=scoring, equivalent_sample_size=1)
        return Job(lambda X, _: model.fit(X).edges_)

    return Race(
        f"network-{scoring}",
        "hill climbing on 20,000 samples of alarm",
        unlabelled(lambda: peers.draw(alarm(), 20_000)),
        {OURS: ours, "pyAgrum": lambda _: Job(lambda X, _: peers.climb(X, scoring))} | others,
        {"fit": 2},
        objective=lambda job, data: -peers.score(data.X_train, job.result, scoring) / 20_000,
    )


def chow_liu() -> Race:
    def ours(X: Any, _: Any) -> Any:
        return find("ironfit.BayesianNetwork")(structure="chow-liu").fit(X).edges_

    def pgmpy(X: Any, _: Any) -> Any:
        return list(find("pgmpy.estimators.TreeSearch")(X).estimate(show_progress=False).edges())

    return race(
        "network-chow-liu",
        "the likeliest tree, from the same samples",
        unlabelled(lambda: peers.draw(alarm(), 20_000)),
        {OURS: ours, "pyAgrum": lambda X, _: peers.span(X), "pgmpy": pgmpy},
        2,
        lambda edges, data: -peers.score(data.X_train, edges, "bic") / 20_000,
    )


def queries(name: str, network: Callable[[], Any], count: int, n_known: int, method: str) -> Race:
    """Each contender's engine is made once, outside the timing. `method` is pyAgrum's fastest."""

    @cache
    def ours() -> Any:
        model = peers.convert(network())
        return lambda target, known: model.query(target, known).probabilities

    @cache
    def agrum() -> Any:
        engine = getattr(peers.pyagrum(), method)(network())

        def answer(target: str, known: dict[str, str]) -> Any:
            engine.setEvidence(known)
            engine.setTargets({target})
            return engine.posterior(target).toarray()

        return answer

    @cache
    def elimination() -> Any:
        model = find("pgmpy.readwrite.BIFReader")(str(ALARM)).get_model()
        engine = find("pgmpy.inference.VariableElimination")(model)
        return lambda target, known: engine.query([target], known, show_progress=False).values

    def job(engine: Callable[[], Any]) -> Any:
        return lambda asked, _: np.concatenate([engine()(*it) for it in asked])

    jobs = {OURS: job(ours), "pyAgrum": job(agrum)}
    if network is alarm:
        jobs["pgmpy"] = job(elimination)
    return race(
        f"network-query-{name}",
        f"{count} queries, each given {n_known} variables",
        unlabelled(lambda: peers.questions(peers.draw(network(), count), n_known)),
        jobs,
        2,
        # One is added, so that the slack of a loss bounds the error.
        lambda found, data: 1 + 1e4 * abs(found - jobs["pyAgrum"](data.X_train, None)).max(),
    )


def agrum_classifier(_: bool) -> Any:
    return find("pyagrum.skbn.createBNClassifier")(
        learningMethod="TAN", prior="Smoothing", priorWeight=1, discretizationNbBins=10, usePR=False
    )


def small_test(data: Split) -> Split:
    """pyAgrum predicts a row at a time."""
    return data._replace(X_test=data.X_test[:1000], y_test=data.y_test[:1000])


RACES = [
    climbing("bic", pgmpy=pgmpy_climber),
    climbing("bdeu"),
    chow_liu(),
    queries("alarm", alarm, 200, 5, "LazyPropagation"),
    queries("grid", grid, 10, 10, "VariableElimination"),
    Race(
        "network-classifier",
        "tree-augmented naive Bayes, 15k x 10",
        lambda: small_test(numeric("magic", classify=True)()),
        {
            OURS: lambda _: find("ironfit.BayesianNetworkClassifier")(),
            "pyAgrum": agrum_classifier,
        },
        {"fit": 2, "predict": 2},
    ),
]
