"""Turns the sweep's times into ratios, and those into a few tables."""

from collections.abc import Callable, Iterator
from itertools import groupby
from statistics import geometric_mean
from typing import Any, NamedTuple

from races import OURS
from report import duration, markdown
from sweep_shapes import SHAPES, TENTH
from sweep_subjects import SKLEARN, SUBJECTS, Subject
from sweep_timing import LIMIT

#: By subject, shape, contender and method.
Results = dict[str, dict[str, dict[str, dict[str, Any]]]]
#: How far our test score may fall below every peer's without remark.
SLACK = 0.03
STORAGE = ("save", "load", "pickle")


class Ratio(NamedTuple):
    subject: str
    shape: str
    method: str
    ours: float
    peer: str
    fastest: float
    #: Against scikit-learn, if it ran.
    usual: float | None


def _cells(results: Results) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    for subject in SUBJECTS:
        own = results.get(subject.name, {})
        for shape in (it for it in SHAPES.values() if it.name in own):
            peers = dict(own.get("base" if shape.simd else shape.name, {}))
            peers.pop(OURS, None)
            yield subject.name, shape.name, own[shape.name][OURS], peers


def timed(found: dict[str, Any]) -> dict[str, float]:
    """The seconds of each method that ran."""
    others = ("memory", "score")
    return {name: it for name, it in found.items() if type(it) is float and name not in others}


def ratios(results: Results) -> Iterator[Ratio]:
    for subject, shape, ours, peers in _cells(results):
        for method, time in timed(ours).items():
            if times := {name: it[method] for name, it in peers.items() if method in timed(it)}:
                peer = min(times, key=times.__getitem__)
                usual = times[SKLEARN] / time if SKLEARN in times else None
                yield Ratio(subject, shape, method, time, peer, times[peer] / time, usual)


def faults(results: Results) -> Iterator[str]:
    """Our errors and stopped calls, and fits that were quick at the price of their score."""
    for subject, shape, ours, peers in _cells(results):
        for method, error in ours.items():
            if isinstance(error, str):
                yield f"{subject}, {shape}, {method}: {error[:200]}"
            elif error == LIMIT:
                yield f"{subject}, {shape}, {method}: stopped after {LIMIT:g} s"
        scores = [it["score"] for it in peers.values() if "score" in it]
        if scores and ours.get("score", 1) < min(scores) - SLACK:
            yield f"{subject}, {shape}: test score {ours['score']:.2f} against {min(scores):.2f}"


def growth(results: Results, subject: str) -> list[str]:
    """Of a fit's time, a prediction's time and a fit's memory, at ten times the rows."""
    small, large = (results[subject].get(it, {}).get(OURS, {}) for it in (TENTH.name, "tall"))
    use = next((it for it in ("predict", "transform", "kneighbors") if it in large), "")
    return [
        f"{large[it] / small[it]:.0f}x"
        if type(large.get(it)) is type(small.get(it)) is float and small[it]
        else ""
        for it in ("fit", use, "memory")
    ]


def _summary(own: list[Ratio], where: Callable[[Ratio], str]) -> list[str]:
    if not own:
        return ["", ""]
    worst = min(own, key=lambda it: it.fastest)
    mean = geometric_mean(it.fastest for it in own)
    return [f"{mean:.1f}x", f"{worst.fastest:.2g}x {worst.peer}: {where(worst)}"]


def _headline(found: list[Ratio]) -> str:
    usual = [it.usual for it in found if it.usual]
    if not usual:
        return ""
    return (
        f"Over {len(found):,} timings, the geometric mean is "
        f"{geometric_mean(it.fastest for it in found):.1f}x the fastest peer, which wins "
        f"{sum(it.fastest < 1 for it in found)}. Over the {len(usual):,} that scikit-learn "
        "has, it is "
        f"{geometric_mean(usual):.1f}x scikit-learn, which wins {sum(it < 1 for it in usual)}."
    )


def _slower(found: list[Ratio]) -> list[str]:
    """What scikit-learn wins: storage by its count and its worst cases, and the rest in full."""
    lost = sorted((it for it in found if it.usual and it.usual < 1), key=lambda it: it.usual)
    rows = []
    for method in dict.fromkeys(it.method for it in found):
        if own := [it for it in lost if it.method == method]:
            shown = own[:3] if method in STORAGE else own
            cases = "; ".join(
                f"{it.subject}, {it.shape}: {duration(it.ours)}, {it.usual:.2f}x" for it in shown
            )
            count = f"{len(own)} of {sum(it.method == method for it in found if it.usual)}"
            rows.append([method, count, cases + "; …" * (shown != own)])
    table = markdown(["Method", "Timings", "Worst first"], rows)
    return [f"### Slower than scikit-learn\n\n{table}"] if rows else []


def tables(results: Results) -> list[str]:
    found = list(ratios(results))

    def by(field: str, where: Callable[[Ratio], str]) -> str:
        rows = [
            [name, *_summary([it for it in found if getattr(it, field) == name], where)]
            for name in dict.fromkeys(getattr(it, field) for it in found)
        ]
        return f"### By {field}\n\n" + markdown([field.capitalize(), "Mean", "Worst"], rows)

    subjects = [
        [
            it.name,
            f"{it.rows.base:,}, {it.rows.tall:,}",
            *_summary(
                [one for one in found if one.subject == it.name],
                lambda one: f"{one.shape}, {one.method}",
            ),
            *growth(results, it.name),
        ]
        for it in SUBJECTS
        if it.name in results
    ]
    header = [
        "Subject",
        "Base and tall rows",
        "Mean",
        "Worst",
        "Fit grows",
        "Use grows",
        "Memory grows",
    ]
    errors = "; ".join(faults(results))
    return [
        _headline(found),
        by("shape", lambda it: f"{it.subject}, {it.method}"),
        by("method", lambda it: f"{it.subject}, {it.shape}"),
        "### By subject\n\n" + markdown(header, subjects),
        *_slower(found),
        *([f"### Errors and lower scores\n\n{errors}."] if errors else []),
    ]


def details(results: Results, subjects: list[Subject], shapes: list[str]) -> str:
    names = [it.name for it in subjects]
    found = [it for it in ratios(results) if it.subject in names and it.shape in shapes]
    lines = [
        f"{subject}, {shape}: "
        + ", ".join(f"{it.method} {duration(it.ours)} {it.fastest:.1f}x" for it in own)
        for (subject, shape), own in groupby(found, lambda it: it[:2])
    ]
    return "\n".join(
        [*lines, *faults({it: results[it] for it in names if it in results}), _headline(found)]
    )
