"""What one value is, whichever library made it."""

import datetime as dt
import math
from collections.abc import Collection
from decimal import Decimal
from numbers import Complex, Real
from typing import Any, Literal

import numpy as np

Kind = Literal["number", "text", "datetime", "instant", "duration"]
Scalar = tuple[Kind, Any]

KIND_NAMES: dict[Kind, str] = {
    "number": "numbers",
    "text": "text",
    "datetime": "dates without a time zone",
    "instant": "dates with a time zone",
    "duration": "durations",
}
NANOSECONDS = 10**9
_EPOCH = dt.datetime(1970, 1, 1)
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": NANOSECONDS}


def in_ticks(times: Any) -> tuple[Any, int]:
    """NumPy times as integers, and how many of those make a second."""
    unit, count = np.datetime_data(times.dtype)
    if unit not in _TICKS_PER_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    return times.astype(f"{times.dtype.kind}8[{unit}]", copy=count > 1).view(
        np.int64
    ), _TICKS_PER_SECOND[unit]


def classify(value: Any) -> Scalar | None:
    """A value's kind and its plain form, or None if it is missing. Times are in nanoseconds."""
    if isinstance(value, str):
        return "text", str.__str__(value)
    if type(value) is float:
        return None if math.isnan(value) else ("number", value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return None
        ticks, per_second = in_ticks(value)
        kind: Kind = "datetime" if value.dtype.kind == "M" else "duration"
        return kind, int(ticks) * (NANOSECONDS // per_second)
    if isinstance(value, int | np.integer | np.bool_):
        return "number", int(value)
    if isinstance(value, Real | Decimal):
        return None if math.isnan(value) else ("number", float(value))
    if isinstance(value, dt.datetime):
        if value.tzinfo is None:
            return "datetime", _nanoseconds(value - _EPOCH)
        return "instant", _nanoseconds(value - _EPOCH.replace(tzinfo=dt.UTC))
    if isinstance(value, dt.date):
        return "datetime", _nanoseconds(value - _EPOCH.date())
    if isinstance(value, dt.timedelta):
        return "duration", _nanoseconds(value)
    if isinstance(value, dt.time):
        return "duration", _nanoseconds(dt.datetime.combine(_EPOCH, value, None) - _EPOCH)
    if isinstance(value, bytes):
        return "text", value.decode(errors="backslashreplace")
    if isinstance(value, Complex):
        raise ValueError("Complex data not supported; split it into real and imaginary parts.")
    if isinstance(value, Collection) or repr(value) == object.__repr__(value):
        raise TypeError(
            f"argument must be a string, a number or a date, not {type(value).__name__!r}."
        )
    # Intervals, periods, enums, UUIDs and their like are known by their text.
    return "text", str(value)


def _nanoseconds(span: dt.timedelta) -> int:
    # pandas' subclass has a further field.
    fraction = span.microseconds * 1000 + getattr(span, "nanoseconds", 0)
    return (span.days * 86400 + span.seconds) * NANOSECONDS + fraction


def show_number(value: float, decimals: int) -> str:
    """Fixed decimals, unless those would hide a small value or spell out a huge one."""
    is_moderate = value == 0 or 10.0 ** (1 - decimals) <= abs(value) < 1e15
    return f"{value:.{decimals}f}" if is_moderate else f"{value:.{max(decimals, 2)}g}"


def show_scalar(scalar: Scalar) -> str:
    kind, plain = scalar
    if kind in ("text", "number"):
        return str(plain)
    span = dt.timedelta(microseconds=plain // 1000)
    if kind == "duration":
        return str(span)
    moment = str(np.datetime64(0, "us") + np.timedelta64(span)).removesuffix(".000000")
    return moment.replace("T", " ") + (" UTC" if kind == "instant" else "")
