"""Trees and their ensembles: pruning, rules, staged scores and inspection."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import partial_dependence
from sklearn.metrics import accuracy_score
from sklearn.model_selection import cross_validate, train_test_split, validation_curve
from sklearn.tree import DecisionTreeClassifier, export_graphviz, export_text

data = load_breast_cancer(as_frame=True)
X, y = data.data, data.target
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=42)

path = DecisionTreeClassifier(random_state=0).cost_complexity_pruning_path(X_train, y_train)
tree = DecisionTreeClassifier(ccp_alpha=path.ccp_alphas[-3], random_state=0).fit(X_train, y_train)
print(export_text(tree, feature_names=list(X.columns)), tree.get_depth(), tree.get_n_leaves())
dot = export_graphviz(tree, out_file=None, class_names=data.target_names, filled=True, rounded=True)
_, by_depth = validation_curve(
    DecisionTreeClassifier(random_state=0), X, y, param_name="max_depth", param_range=[1, 3]
)

booster = GradientBoostingClassifier(n_estimators=60, max_depth=2, subsample=0.8, random_state=0)
booster.fit(X_train, y_train)
staged = [accuracy_score(y_test, it) for it in booster.staged_predict(X_test)]
print(booster.train_score_[-1], pd.Series(booster.feature_importances_, X.columns).nlargest(3))
dependence = partial_dependence(
    booster, X_train, ["worst radius"], grid_resolution=5, method="brute"
)

stumps = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), learning_rate=0.5, random_state=0)
folds = cross_validate(stumps, X, y, cv=3, scoring=["f1", "roc_auc"], return_estimator=True)

forest = RandomForestClassifier(
    n_estimators=20, warm_start=True, class_weight="balanced", random_state=0
)
for size in 20, 40:
    forest.set_params(n_estimators=size, class_weight={0: 2, 1: 1}).fit(X_train, y_train)
print(np.std([it.feature_importances_ for it in forest.estimators_], axis=0).max())
print(np.mean([it.get_depth() for it in forest.estimators_]), forest.apply(X_test).shape)
selected = SelectFromModel(forest, threshold="median").fit_transform(X_train, y_train)
results = [
    tree.score(X_test, y_test),
    tree.get_n_leaves(),
    *by_depth.mean(axis=1),
    staged[-1],
    dependence["average"][0, 0] > dependence["average"][0, -1],
    folds["test_roc_auc"].mean(),
    forest.score(X_test, y_test),
    selected.shape[1],
]
