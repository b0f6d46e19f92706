"""Linear models, feature selection and ensembles on the diabetes table."""

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import (
    ElasticNet,
    LassoCV,
    LinearRegression,
    RANSACRegressor,
    RidgeCV,
    lasso_path,
)
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR

X, y = load_diabetes(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)

lasso = LassoCV(cv=KFold(5, shuffle=True, random_state=0), random_state=0).fit(X_train, y_train)
print(
    lasso.alpha_, lasso.mse_path_.mean(axis=1).min(), dict(zip(X.columns, lasso.coef_, strict=True))
)
alphas, coefs, _ = lasso_path(X_train, y_train - y_train.mean(), eps=0.01)
kept = SelectFromModel(lasso, prefit=True).get_support()
ranking = RFE(LinearRegression(), n_features_to_select=4).fit(X_train, y_train).ranking_

forest = RandomForestRegressor(n_estimators=60, min_samples_leaf=5, oob_score=True, random_state=0)
members = [
    ("ridge", RidgeCV(alphas=np.logspace(-3, 1, 9))),
    ("forest", forest),
    ("svr", SVR(C=100)),
]
models = [
    ElasticNet(alpha=0.01, l1_ratio=0.7),
    KNeighborsRegressor(15, weights="distance"),
    TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp),
    RANSACRegressor(LinearRegression(), min_samples=100, random_state=0),
    VotingRegressor(members),
    StackingRegressor(members, final_estimator=LinearRegression()),
]
scores = [cross_val_score(model, X, y, cv=3, error_score="raise").mean() for model in models]

forest.fit(X_train, y_train)
spread = np.std([tree.predict(X_test) for tree in forest.estimators_], axis=0)
both = MultiOutputRegressor(SVR(C=10)).fit(X_train, np.c_[y_train, -y_train]).predict(X_test)
results = [
    *scores,
    *kept,
    *ranking,
    forest.oob_score_,
    lasso.score(X_test, y_test),
    alphas[0],
    both.std(),
    spread.mean() / y.std(),
]
