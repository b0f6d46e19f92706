"""Draws the README's chart from the ratios that docs/performance.md shows."""

import re
from pathlib import Path

#: The first word of a race's name tells its method.
METHODS = {
    "Gradient boosting": ("gbdt",),
    "Random forests": ("forest",),
    "Decision trees": ("tree",),
    "AdaBoost": ("adaboost",),
    "Least squares, LAD": ("ols", "ridge", "ridgecv", "lad"),
    "Lasso": ("lasso", "lassocv", "randomized"),
    "Logistic regression": ("logistic", "logisticcv"),
    "Linear SVM, perceptron": ("linearsvc", "perceptron"),
    "Kernel machines": ("svc", "svr", "klr"),
    "Nearest neighbours": ("knn",),
    "Curve fitting": ("curve",),
    "Multilayer perceptron": ("mlp",),
    "Naive Bayes": ("gaussian", "multinomial", "bernoulli", "categorical"),
    "Bayesian networks": ("network",),
    "CRF": ("crf",),
    "Hidden Markov models": ("hmm",),
    "Cross-validation": ("evaluate", "loo"),
    "Encoder, imputer, SMOTE": ("encoder", "impute", "smote"),
}
MEASURES = ("Fit", "Predict")
TICKS = (0.5, 1, 2, 5, 10, 30, 100, 1000)


def ratios(page: str, measure: str) -> list[tuple[int, float, str]]:
    """Each race's place in METHODS, its ratio and its colour."""
    places = {word: place for place, words in enumerate(METHODS.values()) for word in words}
    found = []
    for table in re.findall(r"### Against the fastest peer\n\n((?:\|.*\n)+)", page):
        header, _, *rows = (re.split(r" ?\| ?", line) for line in table.splitlines())
        for cells in (dict(zip(header, row, strict=True)) for row in rows):
            if cell := cells.get(measure):
                place, ratio = places[cells["Race"].split("-")[0]], float(cell.split("x")[0])
                found.append((place, ratio, "#555555" if "worse loss" in cell else "#b5532a"))
    return found


def draw(docs: Path) -> None:
    from matplotlib.figure import Figure

    page = (docs / "performance.md").read_text("utf-8")
    figure = Figure(figsize=(10, 5.4), layout="constrained")
    panels = figure.subplots(1, len(MEASURES), sharex=True, sharey=True)
    for axes, measure in zip(panels, MEASURES, strict=True):
        places, values, colours = zip(*ratios(page, measure), strict=True)
        axes.scatter(values, places, color=colours, alpha=0.6, linewidths=0, zorder=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=measure, xscale="log", ylim=(len(METHODS) - 0.5, -0.5))
        axes.set_xticks(TICKS, [f"{it:g}x" for it in TICKS])
        axes.set_yticks(range(len(METHODS)), METHODS)
        axes.minorticks_off()
        axes.grid(color="#e6e6e6")
        axes.spines[["top", "right"]].set_visible(False)
    label = "Times faster than the fastest peer. A dot is a race, and grey means a worse test loss."
    figure.supxlabel(label, fontsize=10)
    figure.savefig(docs / "speed.png", dpi=100)
