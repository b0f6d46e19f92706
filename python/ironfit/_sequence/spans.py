"""The F1 score of the spans that tags mark."""

from typing import Any

import numpy as np

from .._types import Array
from .tagging import TagLists, read_tags


def _spans(tags: TagLists, argument: str, kinds: dict[str, int]) -> tuple[Array, Array]:
    """For each token, the end of the span that begins there (zero if none does), and its kind."""
    roles, numbers = [], []
    for tag in tags.classes.tolist():
        if not isinstance(tag, str) or not (
            tag == "O" or (tag[:1] in tuple("BIESLU") and tag[1:2] in ("", "-"))
        ):
            raise ValueError(
                f"{argument} has the tag {tag!r}, but spans need tags such as 'O', 'B-PER' and "
                "'I-PER'. Other tags are scored by token accuracy, with the tagger's score method."
            )
        roles.append(tag[0])
        numbers.append(-1 if tag == "O" else kinds.setdefault(tag[2:], len(kinds)))
    kind = np.array(numbers, np.intp)[tags.codes]
    goes_on, may_go_on = (np.isin(roles, list(it))[tags.codes] for it in ("IEL", "BI"))
    # Whether each token, and one past the last, is in the span of the token before.
    is_joined = np.zeros(len(kind) + 1, bool)
    is_joined[1:-1] = goes_on[1:] & may_go_on[:-1] & (kind[1:] == kind[:-1])
    is_joined[np.cumsum(tags.lengths, dtype=np.intp)] = False
    ends = np.zeros(len(kind), np.intp)
    ends[(kind >= 0) & ~is_joined[:-1]] = np.flatnonzero((kind >= 0) & ~is_joined[1:]) + 1
    return ends, kind


def span_f1(y_true: Any, y_pred: Any) -> float:
    """The F1 score of spans, which are right only if their kind and both their ends are.

    An "I" that continues nothing begins a span. With no spans on either side the score is zero.

    Parameters
    ----------
    y_true, y_pred : lists of lists of str
        BIO, BIOES or BILOU tags for each sentence.

    Examples
    --------
    >>> from ironfit import span_f1
    >>> span_f1([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    0.5
    """
    truth = read_tags(y_true, "y_true")
    predicted = read_tags(y_pred, "y_pred", truth.lengths, "y_true")
    kinds: dict[str, int] = {}
    true_ends, true_kinds = _spans(truth, "y_true", kinds)
    ends, found_kinds = _spans(predicted, "y_pred", kinds)
    right = np.count_nonzero((ends > 0) & (ends == true_ends) & (found_kinds == true_kinds))
    return float(2 * right / max(1, int(np.count_nonzero(ends) + np.count_nonzero(true_ends))))
