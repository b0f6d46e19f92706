"""Turns the contenders' results into ratios, tables and a chart."""

import os
import platform
import re
import statistics
from dataclasses import dataclass
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from races import OURS, Race

MEASURES = ("fit", "predict", "one row")
LIBRARIES = (
    "ironfit",
    "lightgbm",
    "xgboost",
    "sklearn",
    "sklearnex",
    "celer",
    "skglm",
    "faiss",
    "pykdtree",
    "imblearn",
    "torch",
    "pyagrum",
    "pgmpy",
    "scipy",
    "hmmlearn",
    "sklearn_crfsuite",
    "numpy",
    "pandas",
    "pyarrow",
    "dask",
    "dask_ml",
)


@dataclass(frozen=True)
class Outcome:
    race: Race
    results: dict[str, dict[str, Any]]

    def is_accurate(self, contender: str) -> bool:
        peers = [result["loss"] for name, result in self.results.items() if name != OURS]
        result, median = self.results[contender], statistics.median(peers)
        return result["loss"] <= (
            median + 0.005 if result["is_rate"] else (1 + self.race.slack) * median
        )

    def time(self, contender: str, measure: str) -> float:
        return self.results[contender][measure][1]

    def is_raced(self, measure: str) -> bool:
        return all(result[measure] for result in self.results.values())

    def fastest_peer(self, measure: str) -> str:
        peers = [name for name in self.results if name != OURS and self.is_accurate(name)]
        return min(peers, key=lambda name: self.time(name, measure))

    def ratio(self, measure: str) -> float:
        return self.time(self.fastest_peer(measure), measure) / self.time(OURS, measure)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def ratio_cell(outcome: Outcome, measure: str) -> str:
    if not outcome.is_raced(measure):
        return ""
    ratio, floor = outcome.ratio(measure), outcome.race.floors.get(measure)
    short = f", **short of {floor:g}x**" if floor and ratio < floor else ""
    voided = "" if outcome.is_accurate(OURS) else ", **at a worse loss**"
    return f"{ratio:.1f}x {outcome.fastest_peer(measure)}{short}{voided}"


def detail_row(outcome: Outcome, contender: str, measures: list[str]) -> list[str]:
    result = outcome.results[contender]
    times = [
        f"{duration(it[1])} ±{(it[2] - it[0]) / it[1] / 2:.0%}" if (it := result[measure]) else ""
        for measure in measures
    ]
    digits = 8 if outcome.race.objective else 5
    loss = f"{result['loss']:.{digits}g}{'' if outcome.is_accurate(contender) else ' (worse)'}"
    memory = "" if result["memory"] is None else f"{result['memory'] / 1e6:.0f} MB"
    return [outcome.race.name if contender == OURS else "", contender, *times, loss, memory]


def raced(outcomes: list[Outcome]) -> list[str]:
    return [measure for measure in MEASURES if any(it.is_raced(measure) for it in outcomes)]


def tables(outcomes: list[Outcome]) -> str:
    measures = raced(outcomes)
    titles = [measure.capitalize() for measure in measures]
    ratios = [
        [it.race.name, it.race.work, *(ratio_cell(it, m) for m in measures)] for it in outcomes
    ]
    details = [
        detail_row(outcome, name, measures) for outcome in outcomes for name in outcome.results
    ]
    explained = [
        [
            it.race.name,
            duration(ours := it.time(OURS, "explain")),
            duration(theirs := it.time("LightGBM", "explain")),
            f"{theirs / ours:.0f}x",
        ]
        for it in outcomes
        if it.race.explains
    ]
    loss = "Loss" if any(it.race.objective for it in outcomes) else "Test loss"
    sections = {
        "Against the fastest peer": (["Race", "Work", *titles], ratios),
        "SHAP values of 500 rows": (
            ["Race", "`explain`", "LightGBM's `pred_contrib`", "Ratio"],
            explained,
        ),
        "Every contender": (["Race", "Contender", *titles, loss, "Memory"], details),
    }
    return "\n\n".join(f"### {title}\n\n{markdown(*it)}" for title, it in sections.items() if it[1])


def machine() -> str:
    from ironfit._core import SIMD_LEVEL

    details = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", details.read_text()) if details.exists() else []
    owners = packages_distributions()
    names = [owners.get(it, [it])[0] for it in LIBRARIES if find_spec(it)]
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores, {SIMD_LEVEL}; "
        f"Python {platform.python_version()}, {', '.join(f'{it} {version(it)}' for it in names)}."
    )


def draw(outcomes: list[Outcome], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1 + 0.28 * len(outcomes)), layout="constrained")
    measures = raced(outcomes)
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        ratios = [it.ratio(measure) if it.is_raced(measure) else 0 for it in outcomes]
        bars = axes.barh([outcome.race.name for outcome in outcomes], ratios, color="#b5532a")
        axes.bar_label(bars, fmt=lambda it: f"{it:.1f}x" if it else "", padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            title=measure.capitalize(), xlim=(0, 1.2 * max(ratios)), ylim=(len(ratios) - 0.5, -0.5)
        )
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Speed relative to the fastest peer (the line is equal speed)", fontsize=10)
    figure.savefig(path, dpi=100)


def publish(suite: str, outcomes: list[Outcome], further: list[str], docs: Path) -> None:
    draw(outcomes, docs / f"performance-{suite}.png")
    rewrite(docs / "performance.md", suite, [tables(outcomes), *further])


def rewrite(page: Path, suite: str, parts: list[str]) -> None:
    before, _, after = re.split(rf"<!-- (?:start|end) of {suite} -->", page.read_text("utf-8"))
    body = "\n\n".join([machine(), *parts])
    results = f"<!-- start of {suite} -->\n{body}\n<!-- end of {suite} -->"
    page.write_text(before + results + after, "utf-8")
