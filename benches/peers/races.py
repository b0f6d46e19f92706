"""What a race is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from datasets import Split

OURS = "ironfit"


@dataclass(frozen=True)
class Race:
    name: str
    work: str
    load: Callable[[], Split]
    #: Each makes a model, given whether the target is classes.
    contenders: Mapping[str, Callable[[bool], Any]]
    #: By measure. A race without floors shows a shape that nothing was tuned to.
    floors: Mapping[str, float] = field(default_factory=dict)
    #: Whether classes are judged by the error rate, rather than by log loss.
    counts_errors: bool = False
    #: Whether SHAP values are timed too.
    explains: bool = False
    #: What a fitted model is judged by, if not its test loss. Less is better.
    objective: Callable[[Any, Split], float] | None = None
    #: The share by which a loss may exceed the peers' median.
    slack: float = 0.02
