"""Compares the test loss of default boosting with LightGBM's on every real table."""

import statistics

import report
from contender import loss_of
from datasets import split, table

#: Whether the target is classes, and how many splits to average.
TABLES = {
    "adult": (True, 3),
    "ames": (False, 10),
    "california_housing": (False, 3),
    "flights": (False, 1),
    "khan": (True, 10),
    "letter": (True, 1),
    "magic": (True, 3),
    "mammography": (True, 10),
    "mnist_5k": (True, 1),
}


def compare() -> str:
    import ironfit
    import lightgbm

    rows, ratios = [], []
    for name, (classify, repeats) in TABLES.items():
        kind = "Classifier" if classify else "Regressor"
        models = (
            getattr(ironfit, f"GradientBoosting{kind}")(),
            getattr(lightgbm, f"LGBM{kind}")(verbose=-1),
        )
        splits = [split(*table(name, classify=classify), seed) for seed in range(repeats)]
        ours, theirs = (
            statistics.mean(loss_of(model.fit(it.X_train, it.y_train), it) for it in splits)
            for model in models
        )
        ratios.append(ours / theirs)
        rows.append([name, str(repeats), f"{ours:.5g}", f"{theirs:.5g}", f"{ratios[-1]:.3f}"])
    rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.3f}"])
    rows.append(["Median", "", "", "", f"{statistics.median(ratios):.3f}"])
    header = ["Table", "Splits", "ironfit", "LightGBM", "Ratio"]
    return f"### Test loss of boosting with default settings\n\n{report.markdown(header, rows)}"


if __name__ == "__main__":
    print(compare())
