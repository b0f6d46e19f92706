"""The races of kernel machines and nearest neighbours."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from datasets import Split, as_arrays, letter, linear, nonlinear, numeric, split, words
from linear_races import MNIST, Maker, adult, make
from races import OURS, Race


def standardised(load: Callable[[], Split]) -> Callable[[], Split]:
    def scaled() -> Split:
        data = load()
        data = as_arrays(data, lambda X: (X - data.X_train.mean(axis=0)) / data.X_train.std(axis=0))
        if data.y_train.dtype.kind == "i":
            return data
        mean, spread = data.y_train.mean(), data.y_train.std()
        return data._replace(
            y_train=(data.y_train - mean) / spread, y_test=(data.y_test - mean) / spread
        )

    return scaled


def svm(
    name: str,
    work: str,
    load: Callable[[], Split],
    has_floors: bool = True,
    slow: bool = False,
    **params: Any,
) -> Race:
    libraries = {OURS: "ironfit", "LIBSVM": "sklearn.svm"}
    if find_spec("sklearnex") and "sparse" not in name:
        libraries["oneDAL"] = "sklearnex.svm"
        if slow:
            del libraries["LIBSVM"]
    contenders = {
        it: make(module, name[:3].upper(), **{"C": 10} | params) for it, module in libraries.items()
    }
    floors = {"fit": 2, "predict": 2, "one row": 1.5} if has_floors else {}
    return Race(name, work, load, contenders, floors, counts_errors=True)


def nystroem(rank: int, gamma: float, is_exact: bool = False) -> dict[str, Maker]:
    def theirs(_: bool) -> Any:
        from sklearn.kernel_approximation import Nystroem
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        return make_pipeline(
            Nystroem(gamma=gamma, n_components=rank, random_state=0),
            LogisticRegression(max_iter=1000),
        )

    basis = {} if is_exact else {"n_components": rank, "random_state": 0}
    ours = make("ironfit", "KernelLogisticRegression", gamma=gamma, **basis)
    return {OURS: ours, "scikit-learn": theirs}


class Search:
    """`fit` builds an index and answers the test set's queries, so that no peer defers its work.

    A `count` that is a float is a radius.
    """

    def __init__(self, library: str, count: float, queries: Any, metric: str) -> None:
        self.library, self.count, self.queries, self.metric = library, count, queries, metric

    def fit(self, X: Any, y: Any) -> None:
        module = import_module(self.library)
        if self.library == "faiss":
            index = module.IndexFlatL2(X.shape[1])
            index.add(X.astype("f4"))
            self.predict = lambda rows: np.sqrt(index.search(rows.astype("f4"), self.count)[0])
        elif self.library == "pykdtree.kdtree":
            tree = module.KDTree(X)
            self.predict = lambda rows: tree.query(rows, self.count)[0]
        elif isinstance(self.count, float):
            near = module.NearestNeighbors(radius=self.count, n_jobs=-1).fit(X)
            self.predict = lambda rows: np.concatenate(near.radius_neighbors(rows)[0])
        else:
            model = module.NearestNeighbors(
                n_neighbors=self.count, metric=self.metric, n_jobs=-1
            ).fit(X)
            self.predict = lambda rows: model.kneighbors(rows)[0]
        self.distances = self.predict(self.queries)


def knn(
    name: str,
    work: str,
    load: Callable[[], Split],
    peers: str,
    count: float = 5,
    one_row: float | None = None,
    metric: str = "euclidean",
) -> Race:
    libraries = {
        OURS: "ironfit",
        "scikit-learn": "sklearn.neighbors",
        "faiss": "faiss",
        "pykdtree": "pykdtree.kdtree",
    }
    if find_spec("sklearnex"):
        libraries["oneDAL"] = "sklearnex.neighbors"
    contenders = {
        it: lambda _, module=module: Search(module, count, load().X_test, metric)
        for it, module in libraries.items()
        if it in (OURS, "scikit-learn", *peers.split())
    }
    floors = {"fit": 2, "predict": 2, "one row": one_row} if one_row else {}
    return Race(
        f"knn-{name}",
        work,
        load,
        contenders,
        floors,
        objective=lambda model, _: float(model.distances.mean(dtype=float)),
        slack=1e-5,
    )


def normal(n_train: int, n_columns: int) -> Callable[[], Split]:
    return lambda: split(*linear(n_train, n_columns))


MAGIC = standardised(numeric("magic", classify=True))
RACES = [
    svm("svc-magic", "15k x 10", MAGIC),
    svm("svc-letter", "26 classes", standardised(letter)),
    svm("svc-mnist", "784 columns, 10 classes", MNIST),
    svm("svc-adult", "39k x 105, one-hot", adult, slow=True),
    svm(
        "svr-housing",
        "16k x 9",
        standardised(numeric("california_housing", classify=False)),
        slow=True,
    ),
    svm("svc-small", "400 x 10", lambda: split(*nonlinear(400, 10)), False),
    svm(
        "svc-large-c", "4,000 x 10, C = 1,000", lambda: split(*nonlinear(4_000, 10)), False, C=1000
    ),
    svm("svc-sparse", "4,000 x 10k words", lambda: split(*words(4_000, 10_000, 40)), False),
    svm("svc-probability", "15k x 10, with Platt scaling", MAGIC, False, probability=True),
    Race(
        "klr-exact", "2,000 x 20", lambda: split(*nonlinear(2_000, 20)), nystroem(2_000, 0.05, True)
    ),
    Race(
        "klr-100k",
        "100k x 20, rank 300",
        lambda: split(*nonlinear(100_000, 20)),
        nystroem(300, 0.05),
        {"fit": 2, "predict": 2},
    ),
    knn("3d", "500k x 3", normal(500_000, 3), "oneDAL pykdtree", one_row=10),
    knn("letter", "16 columns", letter, "oneDAL pykdtree faiss", one_row=1.5),
    knn("128d", "50k x 128", normal(50_000, 128), "oneDAL faiss", one_row=1.5),
    knn("mnist", "784 columns", MNIST, "oneDAL faiss"),
    knn("small", "400 x 10", normal(400, 10), "oneDAL pykdtree faiss"),
    knn("large-k", "20k x 10, k = 500", normal(20_000, 10), "oneDAL faiss", 500),
    knn("radius-3d", "200k x 3, radius 0.1", normal(200_000, 3), "", 0.1),
    knn("radius-30d", "20k x 30, radius 5", normal(20_000, 30), "", 5.0),
    knn("manhattan", "10k x 30", normal(10_000, 30), "oneDAL", metric="manhattan"),
    knn(
        "sparse",
        "10k x 10k words, cosine",
        lambda: split(*words(10_000, 10_000, 40)),
        "",
        metric="cosine",
    ),
]
