import io
import re

import numpy as np
import pandas as pd
import pytest
from ironfit import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestRegressor,
    export_graphviz,
    export_text,
)
from sklearn import tree as reference
from sklearn.datasets import load_iris


def test_text_equals_scikit_learns_on_a_plain_table():
    X, y = load_iris(return_X_y=True, as_frame=True)
    X = X.iloc[:, 3:]
    ours, theirs = (
        kind(max_depth=2).fit(X, y)
        for kind in (DecisionTreeClassifier, reference.DecisionTreeClassifier)
    )
    assert export_text(ours, show_weights=True) == reference.export_text(
        theirs, feature_names=list(X), show_weights=True
    )


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        (pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02"]), "x <= 2024-01-01 12:00:00"),
        ([1e-9, 3e-9, 3e-9], "x <= 2e-09"),
        ([2**62, 2**62 + 1, 2**62 + 1], f"x <= {2**62}"),
        ([1, None, None], "x is missing"),
        (["é\nz", "b", "b"], "x in {é\\nz}"),
    ],
)
def test_rules_are_in_the_columns_own_terms(column, rule):
    assert f"--- {rule}\n" in export_text(
        DecisionTreeRegressor().fit(pd.DataFrame({"x": column}), [0, 1, 1])
    )


def test_a_learnt_side_for_missing_values_is_shown():
    model = DecisionTreeRegressor().fit([[1], [1], [1], [2], [np.nan]], [0, 0, 0, 1, 1])
    assert "feature_0 >  1.50 or missing" in export_text(model)
    assert '[label="no, or missing"]' in export_graphviz(model)


def test_names_stay_text_in_graphviz(tmp_path):
    hostile = '"]; x [label=<&lt;b>\\'
    X = pd.DataFrame({hostile: [hostile, "b", "b"]})
    model = DecisionTreeClassifier().fit(X, [hostile, "b", "b"])
    dot = export_graphviz(model, filled=True, rounded=True)
    assert dot.count('\\"]; x [label=<&amp;lt;b>\\\\') == 3
    skeleton = re.sub(r'"(?:[^"\\]|\\.)*"', "S", dot).splitlines()[3:]
    node, edge = "{} [label=S, fillcolor=S];", "0 -> {} [label=S];"
    assert skeleton == [
        node.format(0),
        node.format(-1),
        edge.format(-1),
        node.format(-2),
        edge.format(-2),
        "}",
    ]
    stream = io.StringIO()
    for target in (tmp_path / "tree.dot", stream):
        export_graphviz(model, target, filled=True, rounded=True)
    assert (tmp_path / "tree.dot").read_text() == stream.getvalue() == dot


def test_wrong_arguments_are_named():
    forest = RandomForestRegressor(2).fit([[1], [2]], [1, 2])
    with pytest.raises(TypeError, match="estimators_"):
        export_text(forest)
    with pytest.raises(ValueError, match="feature_names must have 1 items"):
        export_text(forest.estimators_[0], feature_names=["a", "b"])


def test_rules_cannot_be_misread():
    close = DecisionTreeClassifier().fit([[37.7701], [37.7713], [37.7725]], [0, 1, 0])
    assert "<= 37.771" in export_text(close)
    assert "<= 37.772" in export_text(close)
    assert "in {'a, b'}" in export_text(
        DecisionTreeClassifier().fit([["a, b"], ["c"], ["c"]], [0, 1, 1])
    )
    medians = DecisionTreeRegressor(criterion="absolute_error").fit([[0], [1], [2]], [1, 1, 100])
    assert export_graphviz(medians, impurity=False, class_names=False).count("value") == 2
