"""Rules that fuse scores of shape (n_streams, n_samples, n_classes), one sample at a time."""

from collections.abc import Callable

import numpy as np

from skseqbio._types import Floats, Ints

#: A class this far behind counts as no further, or its spread would round the others together.
_HOPELESS = 1e9


def by_spread(scores: Floats) -> Floats:
    """Z-scores over the classes, with one nat a frame added to the spread.

    A plain z-score of two classes is always ±1, so two streams that disagree would tie.
    """
    scores = np.maximum(scores, scores.max(axis=2, keepdims=True) - _HOPELESS)
    centred = scores - scores.mean(axis=2, keepdims=True)
    return centred / np.sqrt(1 + centred.var(axis=2, keepdims=True))


def sum_rule(scores: Floats, weights: Floats) -> Floats:
    """The weighted sum over streams."""
    return np.tensordot(weights, scores, axes=1)


def vote_rule(scores: Floats, weights: Floats) -> Floats:
    """The sum, with a class that most streams rank first lifted above the best if it trails."""
    fused = sum_rule(scores, weights)
    voters = scores[weights > 0]
    # A stream whose first place is tied, as when it is wholly missing, abstains.
    is_first = voters == voters.max(axis=2, keepdims=True)
    votes = (is_first & (is_first.sum(axis=2, keepdims=True) == 1)).sum(axis=0)
    best = fused.max(axis=1, keepdims=True)
    lifted = best + 1e-6 * (1 + np.abs(best))
    return np.where((2 * votes > len(voters)) & (fused < best), lifted, fused)


#: Each takes the scores per frame, and each stream's number of features.
NORMALIZATIONS: dict[str, Callable[[Floats, Ints], Floats]] = {
    "spread": lambda scores, widths: by_spread(scores),
    "length": lambda scores, widths: scores,
    "size": lambda scores, widths: scores / widths[:, None, None],
}
RULES = {"vote": vote_rule, "sum": sum_rule}
