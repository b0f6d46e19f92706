from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from ._ensemble.adaboost_base import AdaBoostSettings
from ._ensemble.boosting_settings import Settings
from ._input import Samples, Table
from ._iteration import Run
from ._kernel.base import Kernel
from ._kernel.svm import Machine
from ._linear.lasso import Terms
from ._linear.perceptron import Rule
from ._nonlinear.callback import Callback
from ._nonlinear.graph import Node
from ._nonlinear.settings import Settings as CurveSettings
from ._sequence.crf import CrfSettings
from ._sequence.markov import Training
from ._sequence.observations import Observations
from ._tree.settings import ForestSettings, TreeSettings
from ._types import Array, Floats

__all__ = [
    "DEFAULT_THREADS",
    "MAX_LEVELS",
    "MAX_STATES",
    "SIMD_LEVEL",
    "AdaBoostModel",
    "BoostedModel",
    "Crew",
    "CrfModel",
    "EncoderModel",
    "Expression",
    "ForestModel",
    "HmmModel",
    "HmmTaggerModel",
    "ImputerModel",
    "KernelModel",
    "LinearModel",
    "NeighborsModel",
    "Sentences",
    "__version__",
    "boost_learner",
    "boost_trees",
    "count_symbols",
    "dense_rows",
    "descend_logistic",
    "differentiate",
    "extend_by_blends",
    "find_gaps",
    "fit_boosting",
    "fit_crf",
    "fit_forest",
    "fit_hmm",
    "fit_hmm_tagger",
    "fit_kernel_logistic",
    "fit_least_squares",
    "fit_linear_svm",
    "fit_logistic",
    "fit_neighbors",
    "fit_perceptron",
    "fit_quantile",
    "fit_svm",
    "lasso_paths",
    "leave_one_out",
    "minimise_residuals",
    "overall_variance",
    "read_tags",
    "select_stable",
    "survey_columns",
    "tune_lasso",
    "tune_logistic",
]

_Floats = NDArray[np.float64]
_Progress = Callable[[int, int], None] | None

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
    def explain(self, table: Table, n_jobs: int | None) -> _Floats: ...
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
    progress: _Progress,
) -> BoostedModel: ...

@final
class ForestModel:
    @staticmethod
    def from_bytes(data: bytes) -> ForestModel: ...
    def to_bytes(self) -> bytes: ...
    def responses(self, table: Table, n_jobs: int | None) -> _Floats: ...
    def classes(self, table: Table, n_jobs: int | None) -> NDArray[np.uint32]: ...
    def leaves(self, table: Table, n_jobs: int | None) -> NDArray[np.int64]: ...
    def explain(self, table: Table, n_jobs: int | None) -> _Floats: ...
    def members(self) -> list[ForestModel]: ...
    def structure(
        self,
    ) -> tuple[list[tuple[int, float, bool, list[int], list[int]]], _Floats, _Floats]: ...
    def pruning_path(self) -> list[tuple[float, float]]: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def n_trees(self) -> int: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def importances(self) -> _Floats: ...

def fit_forest(
    settings: ForestSettings,
    training: Samples,
    levels: list[int],
    earlier: ForestModel | None,
    n_jobs: int | None,
    progress: _Progress,
) -> tuple[ForestModel, tuple[_Floats, _Floats] | None]: ...

@final
class AdaBoostModel:
    @staticmethod
    def from_bytes(data: bytes) -> AdaBoostModel: ...
    def to_bytes(self) -> bytes: ...
    def combined(self, table: Table, n_jobs: int | None, start: int, stop: int) -> _Floats: ...
    def combine(self, decisions: _Floats, start: int) -> _Floats: ...
    def members(self) -> list[ForestModel]: ...
    @property
    def n_trees(self) -> int: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def errors(self) -> _Floats: ...
    @property
    def importances(self) -> _Floats: ...

def boost_trees(
    settings: AdaBoostSettings,
    tree: TreeSettings,
    training: Samples,
    levels: list[int],
    n_jobs: int | None,
    progress: _Progress,
) -> AdaBoostModel: ...
def boost_learner(
    settings: AdaBoostSettings,
    learner: Callable[[_Floats, int], _Floats],
    targets: _Floats,
    weights: _Floats | None,
    levels: list[int],
    progress: _Progress,
) -> AdaBoostModel: ...

_Ending: TypeAlias = tuple[int, int]
_Fold: TypeAlias = tuple[Array, Array]
_Grid: TypeAlias = list[float] | tuple[int, float]

@final
class LinearModel:
    def __new__(cls, rows: Floats, link: str) -> LinearModel: ...
    @staticmethod
    def from_bytes(data: bytes) -> LinearModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def rows(self) -> Floats: ...
    @property
    def has_memory(self) -> bool: ...
    def spread(self) -> tuple[float, Floats, Floats, Floats]: ...
    def raw(self, table: Table, n_jobs: int | None) -> Floats: ...
    def responses(self, table: Table, n_jobs: int | None) -> Floats: ...
    def classes(self, table: Table, n_jobs: int | None) -> Array: ...

def fit_least_squares(
    samples: Samples,
    run: Run,
    alphas: list[float],
    solver: str,
    streams: bool,
    earlier: LinearModel | None,
) -> tuple[LinearModel, str, int | None, list[float], _Ending]: ...
def leave_one_out(
    samples: Samples, run: Run, alphas: list[float], wanted: str
) -> tuple[Floats, Floats]: ...
def fit_quantile(
    samples: Samples, run: Run, level: float, alpha: float
) -> tuple[Floats, _Ending]: ...
def lasso_paths(
    samples: Samples,
    run: Run,
    terms: Terms,
    alphas: _Grid,
    l1_ratio: float,
    start: list[float] | None,
) -> tuple[list[float], Floats, list[float], list[_Ending]]: ...
def tune_lasso(
    samples: Samples,
    run: Run,
    terms: Terms,
    alphas: _Grid,
    l1_ratios: list[float],
    folds: list[_Fold],
) -> tuple[list[list[float]], Floats, tuple[int, int], Floats, float, int, _Ending]: ...
def select_stable(
    samples: Samples,
    run: Run,
    penalty: tuple[float | None, float],
    draws: tuple[float, float, int, int],
) -> tuple[Floats, float, _Ending]: ...
def fit_logistic(
    samples: Samples,
    run: Run,
    n_classes: int,
    weights: tuple[float, float],
    solver: str,
    start: list[float] | None,
) -> tuple[Floats, Floats, list[int], float, Floats, Floats, _Ending]: ...
def tune_logistic(
    samples: Samples,
    run: Run,
    n_classes: int,
    paths: list[list[tuple[float, float]]],
    solver: str,
    folds: list[_Fold],
) -> tuple[Floats, list[float], list[_Ending]]: ...
def descend_logistic(
    samples: Samples,
    run: Run,
    n_classes: int,
    weights: tuple[float, float],
    seed: int,
    resumed: tuple[Floats | None, Floats],
) -> tuple[Floats, Floats, _Ending]: ...
def fit_linear_svm(
    samples: Samples, run: Run, n_classes: int, weights: tuple[float, float], is_squared: bool
) -> tuple[Floats, _Ending]: ...
def fit_perceptron(
    samples: Samples,
    run: Run,
    rule: Rule,
    split: _Fold | None,
    resumed: tuple[Floats | None, Floats],
) -> tuple[Floats, Floats, _Ending]: ...

@final
class EncoderModel:
    def __new__(cls, columns: list[Any]) -> EncoderModel: ...
    @staticmethod
    def from_bytes(data: bytes) -> EncoderModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    def transform(self, table: Table, n_jobs: int | None) -> Floats: ...

def survey_columns(
    samples: Samples, levels: list[int], n_jobs: int | None
) -> tuple[float, list[tuple[float, float, float, float, list[float]]]]: ...

@final
class KernelModel:
    @staticmethod
    def from_bytes(data: bytes) -> KernelModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def has_probabilities(self) -> bool: ...
    @property
    def points(self) -> tuple[Floats, tuple[list[int], list[int]] | None]: ...
    @property
    def terms(self) -> tuple[Floats, Floats, Floats, list[int]]: ...
    def raw(self, table: Table, n_jobs: int | None) -> Floats: ...
    def ranks(self, table: Table, n_jobs: int | None) -> Floats: ...
    def responses(self, table: Table, n_jobs: int | None) -> Floats: ...
    def classes(self, table: Table, n_jobs: int | None) -> Array: ...

def overall_variance(samples: Samples, run: Run) -> float: ...
def fit_svm(
    samples: Samples, run: Run, kernel: Kernel, machine: Machine
) -> tuple[KernelModel, Array, list[_Ending]]: ...
def fit_kernel_logistic(
    samples: Samples,
    run: Run,
    kernel: Kernel,
    c: float,
    n_classes: int,
    basis: tuple[int, int] | None,
) -> tuple[KernelModel, _Ending]: ...

@final
class NeighborsModel:
    @staticmethod
    def from_bytes(data: bytes) -> NeighborsModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def method(self) -> str: ...
    def find(
        self,
        table: Table | None,
        stretch: tuple[int, int] | None,
        count: int | None,
        radius: float,
        n_jobs: int | None,
    ) -> tuple[list[int], Floats, Array]: ...
    def responses(
        self, table: Table | None, count: int, by_distance: bool, n_jobs: int | None
    ) -> Floats: ...
    def classes(
        self, table: Table | None, count: int, by_distance: bool, n_jobs: int | None
    ) -> Array: ...
    def tally(self, rows: Array, weights: Floats) -> Floats: ...

def fit_neighbors(
    samples: Samples,
    n_classes: int | None,
    p: float | None,
    algorithm: str,
    count: int,
    n_jobs: int | None,
) -> NeighborsModel: ...
def dense_rows(table: Table, is_training: bool, n_jobs: int | None) -> Floats: ...
def minimise_residuals(
    callback: Callback, start: list[float], settings: CurveSettings
) -> tuple[Floats, Floats]: ...
def differentiate(
    callback: Callback, x: list[float], bounds: list[tuple[float, float]]
) -> Floats: ...

@final
class Expression:
    def __new__(cls, nodes: list[Node], n_parameters: int, n_columns: int) -> Expression: ...
    def fit(
        self,
        columns: list[Floats],
        targets: Floats,
        factors: Floats | None,
        starts: Floats,
        settings: CurveSettings,
    ) -> tuple[Floats, Floats]: ...
    def evaluate(
        self,
        columns: list[Floats],
        n_points: int,
        parameters: Floats,
        with_derivatives: bool,
        n_jobs: int | None,
    ) -> Floats: ...
    def agrees(self, columns: list[Floats], parameters: Floats, expected: Floats) -> bool: ...

def find_gaps(table: Table, n_jobs: int | None) -> Array: ...
def extend_by_blends(
    rows: Array, blends: tuple[Array, Array, Floats], n_jobs: int | None
) -> Array: ...

@final
class ImputerModel:
    def __new__(cls, table: Table, n_jobs: int | None) -> ImputerModel: ...
    @staticmethod
    def from_bytes(data: bytes) -> ImputerModel: ...

MAX_STATES: int

@final
class HmmModel:
    @staticmethod
    def from_bytes(data: bytes) -> HmmModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    @staticmethod
    def from_parameters(
        start: Floats,
        transitions: Floats,
        emissions: Floats,
        covariances: tuple[Floats, str] | None,
    ) -> HmmModel: ...
    @property
    def n_states(self) -> int: ...
    @property
    def n_parameters(self) -> int: ...
    def parameter(self, position: int) -> Floats: ...
    def score(self, data: Observations, n_jobs: int | None) -> float: ...
    def marginals(self, data: Observations, n_jobs: int | None) -> tuple[float, Floats]: ...
    def decode(self, data: Observations, n_jobs: int | None) -> tuple[float, Array]: ...
    def sample(self, n_steps: int, first: int | None, seed: int) -> tuple[Floats, Array]: ...

def count_symbols(data: Observations, n_states: int, wanted: int | None) -> int: ...
def fit_hmm(
    data: Observations,
    states: Array,
    training: Training,
    progress: Callable[[int, int], None] | None,
) -> tuple[HmmModel, Floats, bool]: ...

@final
class Sentences:
    def __new__(cls, sentences: Any) -> Sentences: ...
    @property
    def lengths(self) -> list[int]: ...
    def features(self) -> list[list[dict[str, float]]]: ...
    def tagged(self, codes: Array, tags: list[Any]) -> list[list[Any]]: ...
    def keyed(self, values: Floats, tags: list[Any]) -> list[list[dict[Any, float]]]: ...

@final
class CrfModel:
    @staticmethod
    def from_bytes(data: bytes) -> CrfModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def gap_shares(self) -> list[float]: ...
    def transform(
        self, table: Table, count: int, by_distance: bool, n_jobs: int | None
    ) -> Floats: ...

_Result = TypeVar("_Result")

@final
class Crew:
    def __new__(cls, n_jobs: int | None) -> Crew: ...
    @property
    def threads(self) -> int: ...
    @property
    def is_cancelled(self) -> bool: ...
    def cancel(self) -> None: ...
    def run(self, task: Callable[[], _Result], threads: int) -> _Result: ...
    def n_tags(self) -> int: ...
    @property
    def transitions(self) -> Floats: ...
    def decode(self, sentences: Sentences, n_jobs: int | None) -> Array: ...
    def marginals(self, sentences: Sentences, n_jobs: int | None) -> Floats: ...
    @property
    def states(self) -> list[tuple[str, int, float]]: ...

@final
class HmmTaggerModel:
    @staticmethod
    def from_bytes(data: bytes) -> HmmTaggerModel: ...
    def to_bytes(self) -> bytes: ...
    @property
    def levels(self) -> list[int]: ...
    @property
    def n_responses(self) -> int: ...
    @property
    def n_tags(self) -> int: ...
    @property
    def transitions(self) -> Floats: ...
    def decode(self, sentences: Sentences, n_jobs: int | None) -> Array: ...
    def marginals(self, sentences: Sentences, n_jobs: int | None) -> Floats: ...
    @property
    def start(self) -> Floats: ...

def read_tags(sentences: Any, argument: str) -> tuple[list[Any], Array, list[int]]: ...
def fit_crf(
    sentences: Sentences,
    tags: tuple[Array, int],
    settings: CrfSettings,
    limits: tuple[float, int],
    n_jobs: int | None,
    progress: Callable[[int, int], None] | None,
) -> tuple[CrfModel, float, tuple[int, int]]: ...
def fit_hmm_tagger(
    sentences: Sentences, tags: tuple[Array, int], alpha: float, max_suffix: int
) -> HmmTaggerModel: ...
