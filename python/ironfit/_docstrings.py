"""Text that several functions' docstrings share."""

import inspect
from collections.abc import Callable


def documenting[Function](shared: str) -> Callable[[Function], Function]:
    """Puts text in place of "{SHARED}". Python dedents a docstring, so the text is dedented too."""

    def fill(function: Function) -> Function:
        function.__doc__ = (function.__doc__ or "").replace("{SHARED}", inspect.cleandoc(shared))
        return function

    return fill
