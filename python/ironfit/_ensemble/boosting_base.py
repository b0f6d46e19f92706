"""What the boosted classifier and regressor share."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .. import _params as check
from .._base import Fitted, TableEstimator
from .._input import Samples, Schema, Source, hold_out, open_source
from .._messages import progress_bar
from .._shapes import squeeze_outputs
from .._types import Array, Floats
from .boosting_settings import adapt_loss, make_settings

#: How many values staged prediction computes at a time.
_STAGE_VALUES = 1 << 22


class Booster(TableEstimator[_core.BoostedModel]):
    _model_class = _core.BoostedModel
    _training_callables = ("loss",)
    #: The first also gives the link for a custom loss.
    _losses: ClassVar[tuple[str, ...]]

    def _loss_name(self) -> str:
        if callable(self.loss):
            return self._losses[0]
        return check.choice("loss", self.loss, self._losses, ", or a function")

    @staticmethod
    def _open_validation(X_val: Any, y_val: Any, sample_weight_val: Any) -> Source | None:
        if X_val is None and y_val is None and sample_weight_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("Validation needs both X_val and y_val.")
        return open_source(X_val, "X_val")

    def _validation_share(self, n_rows: int) -> float | None:
        share = self.validation_fraction
        if check.is_integer(share):
            return check.integer("validation_fraction", share, 1, n_rows - 1) / n_rows
        return None if share is None else check.real("validation_fraction", share, "(0, 1)")

    def _check_targets(self, targets: Floats, argument: str = "y") -> None:
        loss, least = self._loss_name(), targets.min()
        if (loss == "poisson" and least < 0) or (loss == "gamma" and least <= 0):
            need = "non-negative" if loss == "poisson" else "positive"
            raise ValueError(f"loss={loss!r} needs {need} values, but {argument} contains {least}.")

    def _check_variety(self, has_nonzero_target: bool) -> None:
        if self._loss_name() == "poisson" and not has_nonzero_target:
            raise ValueError("loss='poisson' needs at least one positive value in y.")

    def _boost(
        self,
        schema: Schema,
        training: Samples,
        validation: Samples | None,
        classes: Array | None = None,
    ) -> None:
        n_rows, n_classes = len(training.targets), 0 if classes is None else len(classes)
        settings = make_settings(
            self, self._loss_name(), schema, n_rows, n_classes, validation is not None
        )
        earlier = self._earlier()
        self._check_growth(settings.n_estimators, self.n_estimators_ if earlier else 0)
        share = self._validation_share(n_rows)
        if settings.n_iter_no_change and validation is None and share is not None:
            if earlier and not len(self.validation_loss_):
                raise ValueError(
                    "Early stopping cannot hold out rows that the model was already trained on. "
                    "Pass X_val and y_val, or fit afresh."
                )
            # A warm start must hold out the rows that the first fit did.
            is_fixed = check.is_integer(self.random_state) or not self.warm_start
            seed = settings.seed if is_fixed else 0
            training, validation = hold_out(training, share, classes is not None, seed)
        with progress_bar(check.verbosity(self.verbose), type(self).__name__, "round") as progress:
            model = _core.fit_boosting(
                settings,
                training,
                validation,
                schema.levels(),
                adapt_loss(self.loss) if callable(self.loss) else None,
                earlier.model if earlier else None,
                check.jobs(self.n_jobs),
                progress,
            )
        self._state = Fitted(schema, model, classes)

    def _staged_raw(self, X: Any) -> Iterator[Floats]:
        """The raw predictions after each round, with a row for each output."""
        fitted, table = self._prepare(X)
        model, n_jobs = fitted.model, check.jobs(self.n_jobs)
        raw, done = model.baseline[:, None], 0
        while done < len(model.train_loss):
            rounds = max(1, _STAGE_VALUES // raw.size) if done else 1
            increments = model.increments(table, n_jobs, done, done + rounds).T
            for increment in increments.reshape(-1, len(raw), increments.shape[1]):
                raw = np.add(raw, increment, order="C")
                yield raw.copy()
            done += rounds

    def _staged_responses(self, X: Any) -> Iterator[Floats]:
        model = self._fitted.model
        for raw in self._staged_raw(X):
            yield model.respond(raw).reshape(-1, raw.shape[1]).T

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model, which early stopping may have cut."""
        return len(self._fitted.model.train_loss)

    @property
    def n_trees_per_iteration_(self) -> int:
        """One, or the number of classes if there are more than two."""
        return len(self._fitted.model.baseline)

    @property
    def train_loss_(self) -> Floats:
        """The weighted mean loss on the training rows after each round."""
        return self._fitted.model.train_loss

    @property
    def validation_loss_(self) -> Floats:
        """The same on the validation rows. Empty if there were none."""
        losses = self._fitted.model.validation_loss
        return losses[:0] if np.isnan(losses).all() else losses

    @property
    def train_score_(self) -> Floats:
        """`train_loss_` on scikit-learn's scale, which doubles squared and binary log loss."""
        is_doubled = self.loss in ("squared_error", "log_loss") and self.n_trees_per_iteration_ == 1
        return self.train_loss_ * (2 if is_doubled else 1)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total gain of all splits."""
        return self._fitted.model.importances

    def explain(self, X: Any) -> Floats:
        """Exact SHAP values, of shape (rows, columns + 1), then classes if there are over two.

        The last column is the mean prediction. A row adds up to its raw prediction: log odds for a
        classifier, and the logarithm of the mean for the Poisson and gamma losses.
        """
        fitted, table = self._prepare(X)
        return squeeze_outputs(fitted.model.explain(table, check.jobs(self.n_jobs)))
