"""Times everything public on many shapes of input.

Without arguments it runs whole, and rewrites its part of docs/performance.md. Arguments that name
shapes, or are parts of subjects' names, run just those and print every ratio. Such a run keeps the
peers' earlier times, unless it is given `afresh`. `publish` writes the page from the times kept.
"""

import gc
import json
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

import report
import sweep_report
from datasets import Split
from races import OURS
from sweep_shapes import SHAPES, TENTH, Shape, generate
from sweep_subjects import SKLEARN, SUBJECTS, Subject
from sweep_timing import measure

ROOT = Path(__file__).parents[2]
KEPT = ROOT / "target" / "sweep.json"
#: A lead below this may be luck.
CLOSE = 1.2
#: Loaded once, before any fork.
MODULES = """sklearn.ensemble sklearn.neural_network sklearn.naive_bayes sklearn.impute
sklearn.kernel_approximation sklearnex.linear_model sklearnex.svm sklearnex.neighbors
sklearnex.ensemble lightgbm xgboost hmmlearn.hmm sklearn_crfsuite imblearn.over_sampling
imblearn.pipeline pyagrum narwhals.stable.v2 tqdm.auto"""


def applies(subject: Subject, shape: Shape) -> bool:
    if shape is TENTH:
        return "tall" in subject.shapes
    has_classes = subject.task not in ("numbers", "gaps")
    return shape.name in subject.shapes and (has_classes or shape.n_classes == 2)


def confirm(cell: dict[str, dict[str, Any]], subject: Subject, shape: Shape, data: Split) -> None:
    """If scikit-learn wins or nearly wins anything, each time becomes the median of three runs."""
    ours, theirs = cell[OURS], cell.get(SKLEARN, {})
    timed = [it for it in sweep_report.timed(ours) if it in sweep_report.timed(theirs)]
    if any(theirs[it] < CLOSE * ours[it] for it in timed):
        runs = {OURS: [ours], SKLEARN: [theirs]}
        for contender in (SKLEARN, OURS, OURS, SKLEARN):
            runs[contender].append(measure(subject, contender, shape, data))
        for contender, own in runs.items():
            times = [sweep_report.timed(it) for it in own]
            for method in timed:
                cell[contender][method] = median(it[method] for it in times if method in it)


def run(
    results: sweep_report.Results, subjects: list[Subject], shapes: list[Shape], afresh: bool
) -> None:
    for module in MODULES.split():
        with suppress(ImportError):
            import_module(module)
    # Otherwise a collection in a child would touch, and so copy, all of these.
    gc.freeze()
    for shape in shapes:
        # In this order, each table is drawn once.
        for subject in sorted(subjects, key=lambda it: shape.rows(it.rows)):
            if not applies(subject, shape):
                continue
            print(f"{shape.name}: {subject.name}", file=sys.stderr)
            data = subject.adapt(generate(shape, subject.rows, subject.task))
            cell = results.setdefault(subject.name, {}).setdefault(shape.name, {})
            for contender in [OURS] if shape is TENTH or shape.simd else subject.contenders:
                if afresh or contender == OURS or contender not in cell:
                    cell[contender] = measure(subject, contender, shape, data)
            confirm(cell, subject, shape, data)
            KEPT.write_text(json.dumps(results))


def main(*words: str) -> None:
    KEPT.parent.mkdir(exist_ok=True)
    results = json.loads(KEPT.read_text()) if words and KEPT.exists() else {}
    parts = set(words) - {"afresh", "publish", *SHAPES}
    subjects = [it for it in SUBJECTS if not parts or any(part in it.name for part in parts)]
    names = [it for it in SHAPES if it in words] or list(SHAPES)
    if not subjects:
        sys.exit(f"No shape or subject is named by {sorted(parts)}.")
    if "publish" not in words:
        shapes = [SHAPES[it] for it in names] + [TENTH] * ("tall" in names)
        run(results, subjects, shapes, "afresh" in words)
    if words and "publish" not in words:
        return print(sweep_report.details(results, subjects, names))
    print(*(tables := sweep_report.tables(results)), sep="\n\n")
    report.rewrite(ROOT / "docs" / "performance.md", "sweep", tables)


if __name__ == "__main__":
    main(*sys.argv[1:])
