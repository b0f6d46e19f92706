"""Cross-validates ironfit beside scikit-learn on real data that ships with scikit-learn."""

import time
from typing import Any

import ironfit
from sklearn import datasets, ensemble

TASKS = [
    ("breast cancer", datasets.load_breast_cancer, "Classifier"),
    ("digits", datasets.load_digits, "Classifier"),
    ("diabetes", datasets.load_diabetes, "Regressor"),
]


def timed(model: Any, X: Any, y: Any) -> tuple[ironfit.Evaluation, float]:
    start = time.perf_counter()
    return ironfit.evaluate(model, X, y), time.perf_counter() - start


def main() -> None:
    print("Gradient boosting with default settings, 5-fold cross-validation\n")
    print(f"{'data':15}{'metric':10}{'ironfit':>18}{'scikit-learn':>20}{'speed-up':>11}")
    for name, load, kind in TASKS:
        X, y = load(return_X_y=True)
        ours, our_time = timed(getattr(ironfit, f"GradientBoosting{kind}")(), X, y)
        theirs, their_time = timed(getattr(ensemble, f"HistGradientBoosting{kind}")(), X, y)
        print(
            f"{name:15}{ours.metric:10}{ours.mean:9.3f} in {our_time:4.2f}s"
            f"{theirs.mean:11.3f} in {their_time:4.2f}s{their_time / our_time:10.1f}x"
        )


if __name__ == "__main__":
    main()
