"""Classifiers of images, tuned, compared and combined."""

from scipy.stats import loguniform
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.metrics import confusion_matrix, top_k_accuracy_score
from sklearn.model_selection import RandomizedSearchCV, learning_curve, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.6, random_state=0)

space = {"C": loguniform(1, 100), "gamma": loguniform(1e-4, 1e-2)}
search = RandomizedSearchCV(SVC(), space, n_iter=4, cv=3, random_state=0, error_score="raise")
svm = search.fit(X_train, y_train).best_estimator_
print(confusion_matrix(y_test, svm.predict(X_test)), svm.n_support_, svm.support_vectors_.shape)

network = make_pipeline(
    MinMaxScaler(),
    MLPClassifier((64,), learning_rate_init=0.01, early_stopping=True, random_state=1),
).fit(X_train, y_train)
print(
    network[-1].n_iter_,
    network[-1].loss_curve_[-1],
    network[-1].coefs_[0].T.reshape(-1, 8, 8).shape,
)
print(network[-1].n_layers_, network[-1].out_activation_)

vote = VotingClassifier(
    [
        ("neighbours", KNeighborsClassifier(n_neighbors=3, algorithm="ball_tree")),
        ("bayes", make_pipeline(PCA(20, random_state=0), GaussianNB())),
        ("trees", BaggingClassifier(DecisionTreeClassifier(), n_estimators=15, random_state=0)),
    ],
    voting="soft",
).fit(X_train, y_train)
sizes, _, held_out = learning_curve(KNeighborsClassifier(), X, y, train_sizes=[0.2, 1.0], cv=3)
results = [
    svm.score(X_test, y_test),
    network.score(X_test, y_test),
    vote.score(X_test, y_test),
    top_k_accuracy_score(y_test, svm.decision_function(X_test), k=2),
    *held_out.mean(axis=1),
]
