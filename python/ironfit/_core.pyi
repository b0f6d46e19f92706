from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from ._ensemble.settings import Settings
from ._input import Samples, Table

__all__ = [
    "DEFAULT_THREADS",
    "MAX_LEVELS",
    "SIMD_LEVEL",
    "BoostedModel",
    "__version__",
    "fit_boosting",
]

_Floats = NDArray[np.float64]

DEFAULT_THREADS: int
MAX_LEVELS: int
SIMD_LEVEL: str
__version__: str

@final
class BoostedModel:
    @staticmethod
    def from_bytes(data: bytes) -> BoostedModel: ...
    def to_bytes(self) -> bytes: ...
    def raw(self, table: Table, n_jobs: int | None) -> _Floats: ...
    def responses(self, table: Table, n_jobs: int | None) -> _Floats: ...
    def classes(self, table: Table, n_jobs: int | None) -> NDArray[np.uint32]: ...
    def increments(self, table: Table, n_jobs: int | None, start: int, stop: int) -> _Floats: ...
    def respond(self, raw: _Floats) -> _Floats: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def baseline(self) -> _Floats: ...
    @property
    def train_loss(self) -> _Floats: ...
    @property
    def validation_loss(self) -> _Floats: ...
    @property
    def importances(self) -> _Floats: ...

def fit_boosting(
    settings: Settings,
    training: Samples,
    validation: Samples | None,
    levels: list[int],
    custom_loss: Callable[[_Floats, _Floats], tuple[_Floats, _Floats | None]] | None,
    earlier: BoostedModel | None,
    n_jobs: int | None,
    progress: Callable[[int, int], None] | None,
) -> BoostedModel: ...
