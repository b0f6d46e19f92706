"""Compares the model families on a table, and saves the chart.

Usage: demo.py [CSV or Parquet file] [target column]
"""

import sys
from pathlib import Path
from typing import Any

import ironfit
import pandas as pd
from ironfit import plot
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline

#: A larger table is sampled, since an SVM's time grows with the square of its rows.
MOST_ROWS = 20_000


def families(is_classed: bool) -> dict[str, Any]:
    def new(name: str, **params: Any) -> Any:
        return getattr(ironfit, name + ("Classifier" if is_classed else "Regressor"))(**params)

    on_numbers = {"nearest neighbours": new("KNeighbors")}
    if is_classed:
        on_numbers |= {"logistic regression": ironfit.LogisticRegression(), "SVM": ironfit.SVC()}
    else:
        on_numbers |= {"ridge": ironfit.RidgeCV(), "lasso": ironfit.LassoCV()}
    return {name: make_pipeline(ironfit.TableEncoder(), it) for name, it in on_numbers.items()} | {
        "decision tree": new("DecisionTree", max_depth=5, random_state=0),
        "random forest": new("RandomForest", random_state=0),
        "gradient boosting": new("GradientBoosting", random_state=0),
    }


def main(path: str = "", target: str = "target") -> None:
    if path:
        X = (pd.read_parquet if Path(path).suffix.lower() in (".parquet", ".pq") else pd.read_csv)(
            path
        )
    else:
        X = load_breast_cancer(as_frame=True).frame
    if target not in X:
        sys.exit(f"There is no column {target!r}. Set TARGET to one of {list(X.columns)}.")
    X = X.dropna(subset=target)
    print(f"{path or 'Breast cancer (Wisconsin)'}: {len(X):,} rows with a target")
    if len(X) > MOST_ROWS:
        X = X.sample(MOST_ROWS, random_state=0)
        print(f"Using a sample of {MOST_ROWS:,}")
    y = X.pop(target)
    is_classed = y.dtype.kind not in "iuf" or (y.nunique() <= 20 and (y % 1 == 0).all())
    result = ironfit.compare(families(is_classed), X, y)
    print(result)
    plot.comparison(result).figure.savefig("demo.png", dpi=150)
    print("The chart is in demo.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
