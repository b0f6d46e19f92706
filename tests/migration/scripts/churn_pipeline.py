"""A mixed table through a column transformer, a grid search and the usual reports."""

import io

import joblib
import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import classification_report, roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

random = np.random.default_rng(0)
customers = pd.DataFrame(
    {
        "tenure": random.integers(1, 72, 800).astype(float),
        "charges": random.gamma(4, 20, 800),
        "plan": random.choice(["monthly", "yearly", "prepaid"], 800),
    }
)
risk = customers.charges / 30 - customers.tenure / 15 + 2 * (customers.plan == "monthly")
churn = pd.Series(np.where(risk + random.logistic(size=800) > 1.5, "yes", "no"))
customers.loc[::11, "charges"] = np.nan
X_train, X_test, y_train, y_test = train_test_split(
    customers, churn, stratify=churn, random_state=0
)

prepare = ColumnTransformer(
    [
        (
            "numbers",
            make_pipeline(StandardScaler(), KNNImputer(n_neighbors=3)),
            ["tenure", "charges"],
        ),
        ("text", OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["plan"]),
    ]
).set_output(transform="pandas")
grid = [
    {
        "model": [LogisticRegression(solver="liblinear", class_weight="balanced")],
        "model__C": [0.1, 1],
    },
    {
        "model": [RandomForestClassifier(30, n_jobs=-1, random_state=0)],
        "model__max_depth": [2, None],
    },
]
pipeline = Pipeline([("prepare", prepare), ("model", LogisticRegression())])
search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, error_score="raise").fit(
    X_train, y_train
)
print(classification_report(y_test, search.predict(X_test)))

best = search.best_estimator_
print(pd.Series(best[-1].coef_[0], best[:-1].get_feature_names_out()).sort_values())
importance = permutation_importance(best, X_test, y_test, n_repeats=5, random_state=0)
calibrated = CalibratedClassifierCV(best, method="isotonic", cv=3).fit(X_train, y_train)
file = io.BytesIO()
joblib.dump(calibrated, file)
file.seek(0)
results = [
    roc_auc_score(y_test, joblib.load(file).predict_proba(X_test)[:, 1]),
    search.best_score_,
    *importance.importances_mean,
]
