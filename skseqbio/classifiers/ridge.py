"""Ridge regression on one-hot labels, in memory that is bounded however many samples there are.

scikit-learn's `RidgeClassifierCV` holds all vectors, and a table of samples by classes. Here the
vectors arrive in blocks, and beyond a size only their sums are kept.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skseqbio._types import Floats, Ints
from skseqbio.hmm.emissions.base import ratio

# Wider vectors are folded, by feature hashing, until these limits hold. They trade memory and
# time against a little noise in the products of vectors.
_LARGEST_MATRIX = 4096  # the side of the matrix that is decomposed
_MOST_HELD = 2**26  # numbers in all vectors together, where those are kept
_MOST_COEFFICIENTS = 20_000_000  # where they are not
_LEAST_WIDTH = 1024

#: Penalties to choose from, as shares of the vectors' total variance.
_PENALTIES = np.logspace(-3, 2, 11)
#: For want of a class with two samples: where the samples are fewer than the features, and else.
_UNTESTED_PENALTIES = (0.01, 10.0)
# The samples whose leave-one-out scores are worked out, and those scores in all.
_MOST_TESTED, _MOST_TESTED_SCORES = 2000, 2_000_000


class LinearRule(NamedTuple):
    """Scores that are near 1 for a sample's own class, and near 0 for the others."""

    folding: Any  #: a sparse matrix of shape (width, n_folded), or None
    coefficients: Floats  #: (n_folded, n_classes)
    intercepts: Floats
    penalty: float

    def scores(self, vectors: Floats) -> Floats:
        """Shape (n_samples, n_classes)."""
        scores = _fold(vectors, self.folding) @ self.coefficients
        scores += self.intercepts
        return scores

    def coefficients_of(self, classes: Ints) -> Floats:
        """The factors on the vectors as they were given, shape (len(classes), width)."""
        own = self.coefficients[:, classes]
        return (own if self.folding is None else self.folding @ own).T


class LeftOut(NamedTuple):
    """The scores that some training samples would get from a fit without them."""

    scores: Floats  #: (n_tested, n_classes)
    classes: Ints
    weights: Floats


class _Spectrum(NamedTuple):
    """The regression along its principal axes, where any penalty only rescales each axis."""

    mean: Floats  #: of the vectors
    variances: Floats  #: (n_axes,)
    targets: Floats  #: (n_axes, n_classes)
    #: The tested samples' factors on ``1 / (variances + penalty)``, both (n_tested, n_axes): with
    #: ``targets`` for their fitted scores, and alone for their leverages.
    fits: Floats
    leverages: Floats
    #: From those reciprocals to the coefficients.
    coefficients: Callable[[Floats], Floats]


def fit_rule(
    blocks: Iterable[Floats], width: int, classes: Ints, weights: Floats, penalty: float | None
) -> tuple[LinearRule, LeftOut]:
    """Regress each class's indicator on the vectors, and give the coefficients equal lengths.

    Parameters
    ----------
    blocks : iterable of ndarray of shape (n_rows, width)
        The samples' vectors, in order.
    width : int
    classes : ndarray of shape (n_samples,)
        Numbers from zero.
    weights : ndarray of shape (n_samples,)
    penalty : float or None
        A share of the vectors' total variance. None takes the one with the least leave-one-out
        error, which has a closed form.

    Returns
    -------
    LinearRule, LeftOut
    """
    n_samples, shares = len(classes), np.bincount(classes, weights) / weights.sum()
    keeps_vectors = n_samples <= min(width, _LARGEST_MATRIX)
    most = _MOST_HELD // n_samples
    if not keeps_vectors:
        most = int(np.clip(_MOST_COEFFICIENTS // len(shares), _LEAST_WIDTH, _LARGEST_MATRIX))
    folding = _folding(width, most) if width > most else None
    folded = (_fold(block, folding) for block in blocks)

    tested = _choose_tested(classes)
    decompose = _by_samples if keeps_vectors else _by_features
    spectrum = decompose(folded, min(width, most), classes, weights, tested)
    unit = spectrum.variances.sum() / weights.sum() or 1.0
    truth = classes[tested, None] == np.arange(len(shares))

    def errors(candidate: float) -> Floats:
        """Each tested sample's indicators, less its scores when it is left out."""
        reciprocals = 1 / (spectrum.variances + candidate * unit)
        leverages = spectrum.leverages @ reciprocals + weights[tested] / weights.sum()
        fitted = (spectrum.fits * reciprocals) @ spectrum.targets + shares
        return (truth - fitted) / (1 - leverages)[:, None]

    if penalty is None and len(tested):
        losses = [
            weights[tested] @ (errors(candidate) ** 2).sum(axis=1) for candidate in _PENALTIES
        ]
        penalty = float(_PENALTIES[np.argmin(losses)])
    penalty = penalty or _UNTESTED_PENALTIES[not keeps_vectors]
    coefficients = spectrum.coefficients(1 / (spectrum.variances + penalty * unit))
    gains = _equalising_gains(coefficients)
    coefficients *= gains
    rule = LinearRule(folding, coefficients, shares - spectrum.mean @ coefficients, penalty)
    left_out = shares + gains * (truth - errors(penalty) - shares)
    return rule, LeftOut(left_out, classes[tested], weights[tested])


def _equalising_gains(coefficients: Floats) -> Floats:
    """The factors that give each class's coefficients the average length.

    Otherwise a class with many samples, or unusual ones, draws the probes of other classes.
    """
    lengths = np.sqrt(np.einsum("fc,fc->c", coefficients, coefficients))
    return ratio(lengths.mean(), lengths, 1.0)


def _choose_tested(classes: Ints) -> Ints:
    """Samples whose class would remain without them. If not all, about as many from each class."""
    counts = np.bincount(classes)
    able = np.flatnonzero(counts[classes] > 1)
    n_tested = min(_MOST_TESTED, max(_MOST_TESTED_SCORES // len(counts), 100))
    if len(able) <= n_tested:
        return able
    ends = np.cumsum(1 / counts[classes[able]])
    return able[np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], n_tested)))]


def _by_samples(
    blocks: Iterable[Floats], width: int, classes: Ints, weights: Floats, tested: Ints
) -> _Spectrum:
    """From the products of samples, which are the fewer."""
    vectors, start = np.empty((len(classes), width)), 0
    for block in blocks:
        vectors[start : start + len(block)] = block
        start += len(block)
    mean, roots = weights @ vectors / weights.sum(), np.sqrt(weights)[:, None]
    vectors -= mean
    variances, axes = _eigen(roots * (vectors @ vectors.T) * roots.T)
    indicators = classes[:, None] == np.arange(classes.max() + 1)
    targets = axes.T @ (roots * (indicators - weights @ indicators / weights.sum()))
    return _Spectrum(
        mean,
        variances,
        targets,
        fits=axes[tested] * variances / roots[tested],
        leverages=axes[tested] ** 2 * variances,
        coefficients=lambda reciprocals: vectors.T @ (roots * axes * reciprocals @ targets),
    )


def _by_features(
    blocks: Iterable[Floats], width: int, classes: Ints, weights: Floats, tested: Ints
) -> _Spectrum:
    """From the products of features, which add up block by block."""
    products, sums = np.zeros((width, width)), np.zeros((classes.max() + 1, width))
    kept, start = [], 0
    for block in blocks:
        rows = np.arange(start, start := start + len(block))
        kept.append(block[np.isin(rows, tested)])
        roots = np.sqrt(weights[rows, None])
        weighted = block * roots
        products += weighted.T @ weighted
        np.add.at(sums, classes[rows], weighted * roots)
    mean = sums.sum(axis=0) / weights.sum()
    products -= weights.sum() * np.outer(mean, mean)
    sums -= np.outer(np.bincount(classes, weights), mean)
    variances, axes = _eigen(products)
    targets, fits = axes.T @ sums.T, (np.vstack(kept) - mean) @ axes
    return _Spectrum(
        mean,
        variances,
        targets,
        fits,
        leverages=weights[tested, None] * fits**2,
        coefficients=lambda reciprocals: axes * reciprocals @ targets,
    )


def _eigen(products: Floats) -> tuple[Floats, Floats]:
    values, axes = np.linalg.eigh(products)
    return np.maximum(values, 0), axes


def _folding(width: int, n_folded: int) -> Any:
    """Adds each feature, with a random sign, to one of ``n_folded``: products stay unbiased."""
    rng = np.random.default_rng(0)
    places = np.arange(width), rng.permutation(width) % n_folded
    return sparse.csr_array((rng.choice([-1.0, 1.0], width), places), shape=(width, n_folded))


def _fold(vectors: Floats, folding: Any) -> Floats:
    return vectors if folding is None else vectors @ folding
