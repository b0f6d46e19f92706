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


class Torch:
    def __init__(self, hidden: tuple[int, ...]) -> None:
        self.hidden = hidden

    def fit(self, X: Any, y: Any) -> None:
        import torch

        torch.manual_seed(0)
        sizes = [X.shape[1], *self.hidden, y.max() + 1]
        layers = [
            it for pair in pairwise(sizes) for it in (torch.nn.Linear(*pair), torch.nn.ReLU())
        ]
        self.network = torch.nn.Sequential(*layers[:-1])
        optimiser, X, y = (
            torch.optim.Adam(self.network.parameters(), fused=True),
            torch.from_numpy(X),
            torch.from_numpy(y),
        )
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(y)).split(BATCH):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(self.network(X[rows]), y[rows]).backward()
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
) -> Race:
    settings = {
        "hidden_layer_sizes": hidden,
        "max_iter": EPOCHS,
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
        contenders | {"PyTorch": lambda _: Torch(hidden)},
        floors,
        counts_errors=True,
    )


RACES = [
    mlp("mnist", "4,000 x 784, 10 classes", MNIST, {"fit": 1.5, "one row": 1.5}),
    mlp("letter", "16k x 16, 26 classes", standardised(letter), {"fit": 4, "one row": 10}),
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
