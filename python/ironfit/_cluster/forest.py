"""Random forests: each worker grows some of the trees, on a fair sample of all the rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .. import _params as check
from .._base import Fitted
from .._batches.reader import Reader
from .._batches.sample import stack
from .._batches.sites import Site
from .._ensemble.forest import RandomForest
from .._input import count_rows, indexable, take_rows
from .partitions import Partition, assemble
from .sites import Cluster, hosting

#: A worker's sample has at least this many values, if the table does.
LEAST_VALUES = 1 << 24


class _ForestReader(Reader):
    def _class_weight(self) -> Any:
        return self.model._class_weight()


def _count(reader: Reader, site: Site) -> None:
    for _ in reader.first_pass(site):
        pass


def _deal(seed: list[int], start: float, share: float, partition: Partition) -> Partition:
    """Each row draws a point on a circle, and each worker takes an arc, so all rows are used."""
    batch = assemble(*partition)
    points = np.random.default_rng(seed).random(count_rows(batch.X))
    rows = np.flatnonzero((points - start) % 1 < share)
    X, y, weights = (take_rows(indexable(it), rows) for it in batch[:3])
    return X, [y], None if weights is None else [weights]


def _grow(reader: Reader, counts: list[int], seeds: list[int], site: Site) -> bytes:
    model, parts = reader.model, list(reader.read_all(site))
    if not parts:
        raise ValueError("Too few rows have weight for every worker to get some. Drop the others.")
    samples = stack(parts)
    del parts
    settings = model._settings(reader.schema, samples, reader.n_classes or reader.n_targets)
    settings = replace(settings, seed=seeds[site.rank], n_estimators=counts[site.rank])
    levels, n_jobs = reader.schema.levels(), check.jobs(model.n_jobs)
    return _core.fit_forest(settings, samples, levels, None, n_jobs, None)[0].to_bytes()


def fit_forest(model: RandomForest, cluster: Cluster) -> None:
    for name in ("oob_score", "oob_importance"):
        if getattr(model, name):
            raise ValueError(f"{name} cannot be distributed: no worker sees every row and tree.")
    n_trees = check.integer("n_estimators", model.n_estimators, 1)
    seed, reader, client = check.seed(model.random_state), _ForestReader(model), cluster.client
    reader.survey(cluster, _count)
    workers = sorted(client.nthreads())[:n_trees]
    share = max(1 / len(workers), LEAST_VALUES / (reader.n_rows * len(reader.schema.fields)))
    placement = {
        worker: [
            client.submit(_deal, [seed, at], rank / len(workers), share, it, pure=False)
            for at, it in enumerate(cluster.partitions)
        ]
        for rank, worker in enumerate(workers)
    }
    counts = [len(range(rank, n_trees, len(workers))) for rank in range(len(workers))]
    seeds = np.random.SeedSequence(seed).generate_state(len(workers), np.uint64).tolist()
    with hosting(client, placement) as growers:
        parts = growers.ask(partial(_grow, reader, counts, seeds))
    forest = _core.ForestModel.joined([_core.ForestModel.from_bytes(it) for it in parts])
    model._state = Fitted(reader.schema, forest, reader.classes)
