"""The multilayer perceptron's estimators."""

from dataclasses import replace
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .. import _core
from .. import _params as check
from .._base import Classifier, Estimator, Fitted, extra
from .._input import (
    ClassedRows,
    Samples,
    Schema,
    Stream,
    Table,
    hold_out,
    read_numeric,
    read_outputs,
    read_weights,
    stream_classes,
    weighted_samples,
)
from .._input.rows import count_rows
from .._iteration import Run, check_endings, limits, showing
from .._shapes import squeeze_outputs
from .._types import Array, Floats
from .settings import PARAMETERS, read_design

Earlier = Fitted[_core.MlpModel] | None
_CURVES = ("loss_curve", "validation_loss", "validation_scores", "pretrain_loss_curves")


def _takes_steps(method: Any) -> Any:
    return available_if(lambda self: self.solver != "lbfgs")(method)


class Perceptrons(Estimator[_core.MlpModel]):
    _model_class = _core.MlpModel

    loss_curve_ = extra(
        "loss_curve", "The mean loss of each epoch, with the penalty, on standardised targets."
    )
    validation_loss_ = extra(
        "validation_loss", "With early stopping, the loss on the held-out rows after each epoch."
    )
    validation_scores_ = extra("validation_scores", "And their accuracy or R².")
    pretrain_loss_curves_ = extra(
        "pretrain_loss_curves", "For each hidden layer, its autoencoder's loss in each epoch."
    )
    n_iter_ = extra("n_iter")

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = 0,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        dropout: float = 0.0,
        pretrain: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, earlier: Earlier) -> tuple[Schema, Table, int]:
        if earlier is None:
            return read_numeric(X, True, self)
        return earlier.schema, earlier.schema.read(X, self), count_rows(X)

    def _train(
        self,
        schema: Schema,
        samples: Samples,
        classes: Array | None,
        earlier: Earlier,
        is_partial: bool,
        further: Stream | None = None,
    ) -> Self:
        stops, share = (
            check.flag("early_stopping", self.early_stopping),
            check.real("validation_fraction", self.validation_fraction, "(0, 1)"),
        )
        design, held, title = read_design(self), None, type(self).__name__
        if stops and is_partial:
            raise ValueError("partial_fit does not support early_stopping=True.")
        if stops:
            samples, held = hold_out(samples, share, classes is not None, design.seed)
        run = Run(
            True, *limits(self.tol, 1 if is_partial else self.max_iter), check.jobs(self.n_jobs)
        )
        with showing(run, self.verbose, title) as run:
            model, curves, ending = _core.fit_mlp(
                samples,
                held,
                run,
                design,
                0 if classes is None else len(classes),
                earlier.model if earlier else None,
                further,
            )
        if not is_partial:
            check_endings(title, [ending], "The loss was still falling.")
        extras = {
            name: (earlier.extras[name] if earlier else []) + curve
            for name, curve in zip(_CURVES, curves, strict=True)
        }
        self._state = Fitted(schema, model, classes, extras | {"n_iter": ending[0]})
        return self

    def prune(self, fraction: float) -> Self:
        """Set this share of all weights, the smallest once standardised, to zero.

        They stay zero under `partial_fit`, and under `fit` with `warm_start=True`.
        """
        fitted = self._fitted
        self._state = replace(
            fitted, model=fitted.model.pruned(check.real("fraction", fraction, "[0, 1]"))
        )
        return self

    @property
    def coefs_(self) -> list[Floats]:
        """A copy of each layer's weights, by input and output, in the units of X and y."""
        return [weights for weights, _ in self._fitted.model.layers]

    @property
    def intercepts_(self) -> list[Floats]:
        (weights, first), *rest = self._fitted.model.layers
        return [first - self._fitted.schema.origins() @ weights, *(biases for _, biases in rest)]

    @property
    def n_layers_(self) -> int:
        """Those of the inputs and the outputs included."""
        return len(self.coefs_) + 1

    @property
    def out_activation_(self) -> str:
        """The last layer's function: "identity", "logistic" or "softmax"."""
        classes = self._fitted.classes
        return "identity" if classes is None else "logistic" if len(classes) == 2 else "softmax"

    @property
    def n_outputs_(self) -> int:
        return len(self.intercepts_[-1])

    @property
    def loss_(self) -> float:
        return float(self.loss_curve_[-1])

    @property
    def best_loss_(self) -> float:
        return float(min(self.loss_curve_))

    @property
    def best_validation_score_(self) -> float | None:
        return max(self.validation_scores_, default=None)


class MLPClassifier(Classifier, Perceptrons):
    __doc__ = f"""A network of dense layers that minimises log loss. It standardises X itself.

    Parameters
    ----------
    {PARAMETERS}
    class_weight : dict, "balanced" or None, default=None

    Examples
    --------
    >>> from ironfit import MLPClassifier
    >>> X, y = [[0, 0], [0, 1e6], [1, 0], [1, 1e6]], ["same", "other", "other", "same"]
    >>> MLPClassifier(solver="lbfgs", random_state=0).fit(X, y).predict(X).tolist() == y
    True
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = 0,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        dropout: float = 0.0,
        pretrain: bool = False,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        earlier = self._earlier()
        schema, table, n_rows = self._read(X, earlier)
        rows = ClassedRows(
            table, n_rows, y, sample_weight, self.class_weight, earlier.classes if earlier else None
        )
        return self._train(schema, rows.samples, rows.classes, earlier, False)

    @_takes_steps
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over these rows. The first call must list all the `classes`."""
        earlier = self._earlier(True)
        known, by_class = stream_classes(
            classes, earlier.classes if earlier else None, self.class_weight
        )
        schema, table, n_rows = self._read(X, earlier)
        return self._train(
            schema,
            ClassedRows(table, n_rows, y, sample_weight, by_class, known).samples,
            known,
            earlier,
            True,
        )


class MLPRegressor(RegressorMixin, Perceptrons):
    __doc__ = f"""A network of dense layers that minimises half the squared error of one or more
    targets.

    It standardises X and y itself.

    Parameters
    ----------
    {PARAMETERS}

    Examples
    --------
    >>> from ironfit import MLPRegressor
    >>> X, y = [[year] for year in range(2000, 2021)], [abs(at - 10) * 1e6 for at in range(21)]
    >>> MLPRegressor(solver="lbfgs", random_state=0).fit(X, y).score(X, y) > 0.999
    True
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, earlier: Earlier, is_partial: bool) -> Self:
        schema, table, n_rows = self._read(X, earlier)
        samples = weighted_samples(
            table, read_outputs(y, n_rows), read_weights(sample_weight, n_rows)
        )
        return self._train(schema, samples, None, earlier, is_partial)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y."""
        return self._fit(X, y, sample_weight, self._earlier(), False)

    @_takes_steps
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over these rows."""
        return self._fit(X, y, sample_weight, self._earlier(True), True)

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row."""
        fitted, table = self._prepare(X)
        return squeeze_outputs(fitted.model.responses(table, check.jobs(self.n_jobs)))
