"""The shapes in which results reach users."""

from ._types import Floats


def squeeze_outputs(values: Floats) -> Floats:
    """Drops the last axis if there is only one output."""
    return values[..., 0] if values.shape[-1] == 1 else values
