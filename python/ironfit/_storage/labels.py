"""Values other than numbers and text that serve as classes, each as a kind and plain parts."""

import datetime as dt
import importlib
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

from .._input.sources import is_pandas


def _pandas() -> Any:
    return importlib.import_module("pandas")


def encode(value: Any) -> tuple[str, Any] | None:
    """None if the value is of no such kind."""
    kind = type(value).__name__.lower()
    if type(value) in (dt.date, dt.datetime, dt.time):
        return kind, value.isoformat()
    if type(value) is dt.timedelta:
        return kind, [value.days, value.seconds, value.microseconds]
    if type(value) in (Decimal, UUID):
        return kind, str(value)
    if is_pandas(value, "Timestamp"):
        return kind, value.isoformat()
    if is_pandas(value, "Timedelta"):
        return "pandas_timedelta", value.to_timedelta64()
    if is_pandas(value, "Period"):
        return kind, [value.ordinal, value.freqstr]
    if is_pandas(value, "Interval"):
        return kind, [value.left, value.right, value.closed]
    return None


DECODERS: dict[str, Callable[[Any], Any]] = {
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": lambda parts: dt.timedelta(*parts),
    "decimal": Decimal,
    "uuid": UUID,
    "timestamp": lambda text: _pandas().Timestamp(text),
    "pandas_timedelta": lambda span: _pandas().Timedelta(span),
    "period": lambda parts: _pandas().Period(ordinal=parts[0], freq=parts[1]),
    "interval": lambda parts: _pandas().Interval(*parts),
}
