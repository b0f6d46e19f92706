"""The races of the multilayer perceptron."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from datasets import Split, as_arrays, letter, nonlinear, split
from kernel_races import standardised
from linear_races import MNIST, make
from races import OURS, Race

EPOCHS, BATCH = 30, 200
SGD_RATE = 0.05
#: Of L-BFGS.
STEPS = 100


class Torch:
    def __init__(self, hidden: tuple[int, ...], solver: str) -> None:
        self.hidden, self.solver = hidden, solver

    def fit(self, X: Any, y: Any) -> None:
        import torch

        torch.manual_seed(0)
        sizes = [X.shape[1], *self.hidden, y.max() + 1]
        layers = [
            it for pair in pairwise(sizes) for it in (torch.nn.Linear(*pair), torch.nn.ReLU())
        ]
        self.network = torch.nn.Sequential(*layers[:-1])
        weights, X, y = self.network.parameters(), torch.from_numpy(X), torch.from_numpy(y)

        def slope(rows: Any = slice(None)) -> Any:
            self.network.zero_grad()
            loss = torch.nn.functional.cross_entropy(self.network(X[rows]), y[rows])
            loss.backward()
            return loss

        if self.solver == "lbfgs":
            torch.optim.LBFGS(
                weights, max_iter=STEPS, history_size=10, line_search_fn="strong_wolfe"
            ).step(slope)
            return
        optimiser = (
            torch.optim.Adam(weights, fused=True)
            if self.solver == "adam"
            else torch.optim.SGD(weights, SGD_RATE, momentum=0.9, nesterov=True, fused=True)
        )
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(y)).split(BATCH):
                slope(rows)
                optimiser.step()

    def predict(self, X: Any) -> Any:
        import torch

        with torch.inference_mode():
            return self.network(torch.from_numpy(X)).argmax(dim=1).numpy()

    def score(self, X: Any, y: Any) -> float:
        return float(np.mean(self.predict(X) == y))


def mlp(
    name: str,
    work: str,
    load: Callable[[], Split],
    floors: dict[str, float],
    hidden: tuple[int, ...] = (128,),
    solver: str = "adam",
) -> Race:
    settings = {
        "hidden_layer_sizes": hidden,
        "solver": solver,
        "learning_rate_init": SGD_RATE if solver == "sgd" else 0.001,
        "max_iter": STEPS if solver == "lbfgs" else EPOCHS,
        "n_iter_no_change": EPOCHS,
        "random_state": 0,
    }
    contenders = {
        name: make(module, "MLPClassifier", **settings)
        for name, module in {OURS: "ironfit", "scikit-learn": "sklearn.neural_network"}.items()
    }
    return Race(
        f"mlp-{name}",
        work,
        lambda: as_arrays(load(), np.float32),
        contenders | {"PyTorch": lambda _: Torch(hidden, solver)},
        floors,
        counts_errors=True,
    )


RACES = [
    mlp("mnist", "4,000 x 784, 10 classes", MNIST, {"fit": 1.5, "one row": 1.5}),
    mlp("letter", "16k x 16, 26 classes", standardised(letter), {"fit": 4, "one row": 10}),
    mlp("sgd", "the same, by SGD", standardised(letter), {"fit": 2}, solver="sgd"),
    mlp("lbfgs", "the same, by L-BFGS", standardised(letter), {"fit": 2}, solver="lbfgs"),
    mlp("small", "400 x 10", lambda: split(*nonlinear(400, 10)), {}),
    mlp(
        "deep",
        "8,000 x 16, 26 classes, 3 layers of 256",
        lambda: (it := standardised(letter)())._replace(
            X_train=it.X_train[:8_000], y_train=it.y_train[:8_000]
        ),
        {},
        (256,) * 3,
    ),
]
