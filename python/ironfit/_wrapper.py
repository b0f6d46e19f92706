"""Estimators that are made of other estimators."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from . import _params as check
from ._base import Estimator, Fitted
from ._input import Schema, open_source
from ._types import Array, Columns


@dataclass(frozen=True)
class Outline:
    """Stands in for a core model, since the members hold all that was learnt."""

    n_columns: int
    n_responses: int

    @property
    def columns(self) -> Columns:
        return self.n_columns, []

    def to_bytes(self) -> bytes:
        return json.dumps([self.n_columns, self.n_responses]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*(check.integer("a size", it, 0, 2**26) for it in json.loads(data)))


def offered_by[Method: Callable[..., Any]](
    member: Callable[[Any], Any],
) -> Callable[[Method], Method]:
    """Marks a method that is there only if this member of the estimator has one of its name."""

    def decorate(method: Method) -> Method:
        guarded: Method = available_if(lambda self: hasattr(member(self), method.__name__))(method)
        return guarded

    return decorate


class Wrapper(Estimator[Outline]):
    """It hands X to its members as it is, so it takes whatever they all take."""

    _model_class = Outline

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = [
            get_tags(it).input_tags for it in self._learners() if hasattr(it, "__sklearn_tags__")
        ]
        tags.input_tags.allow_nan = all(it.allow_nan for it in inner)
        tags.input_tags.sparse = all(it.sparse for it in inner)
        return tags

    def _keep(self, X: Any, classes: Array | None, **extras: Any) -> None:
        # A member may take rows that are no table, such as texts.
        is_table = len(getattr(X, "shape", ())) == 2 or any(
            hasattr(it, "n_features_in_") for it in extras["members"]
        )
        schema = Schema.outline(open_source(X)) if is_table else Schema(None, [])
        self._state = Fitted(
            schema,
            Outline(len(schema.fields), 1 if classes is None else len(classes)),
            classes,
            extras,
        )
