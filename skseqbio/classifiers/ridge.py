"""Ridge regression on one-hot labels, in memory that is bounded however many samples there are.

scikit-learn's `RidgeClassifierCV` holds all vectors, and a table of samples by classes. Here the
vectors arrive in blocks, and if there are very many, only their sums are kept.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skseqbio._types import Floats, Ints
from skseqbio.hmm.emissions.base import ratio

# Wide vectors are shortened by feature hashing until these limits hold. Lower limits save memory
# and time, and add noise to the products of vectors.
_MAX_MATRIX_SIDE = 4096  # The side of the matrix that is decomposed.
_MAX_STORED_VALUES = 2**26  # The size of all vectors together, if they are kept in memory.
_MAX_COEFFICIENTS = 20_000_000  # The size of the result, if only sums of the vectors are kept.
_MIN_WIDTH = 1024

#: The penalties to choose from, as shares of the vectors' total variance.
_PENALTIES = np.logspace(-3, 2, 11)
#: The penalties if no class has two samples: with fewer samples than features, and with more.
_FALLBACK_PENALTIES = (0.01, 10.0)
#: Leave-one-out scores are computed for at most this many samples, and this many scores in total.
_MAX_TESTED, _MAX_TESTED_SCORES = 2000, 2_000_000


class LinearClassifier(NamedTuple):
    """Scores that are near 1 for a sample's own class, and near 0 for the others."""

    hashing: Any  #: a sparse matrix of shape (width, n_hashed), or None
    coefficients: Floats  #: (n_hashed, n_classes)
    intercepts: Floats
    penalty: float

    def scores(self, vectors: Floats) -> Floats:
        """Shape (n_samples, n_classes)."""
        scores = _hashed(vectors, self.hashing) @ self.coefficients
        scores += self.intercepts
        return scores

    def coefficients_of(self, classes: Ints) -> Floats:
        """These classes' coefficients before hashing, shape (len(classes), width)."""
        own = self.coefficients[:, classes]
        return (own if self.hashing is None else self.hashing @ own).T


class LeftOut(NamedTuple):
    """The scores that some training samples would get from a fit without them."""

    scores: Floats  #: (n_tested, n_classes)
    classes: Ints
    weights: Floats


class _Spectrum(NamedTuple):
    """The regression along its principal axes, where any penalty only rescales each axis."""

    mean: Floats  #: The mean of the vectors.
    variances: Floats  #: (n_axes,)
    targets: Floats  #: (n_axes, n_classes)
    #: Both have shape (n_tested, n_axes). With ``r = 1 / (variances + penalty)``, the tested
    #: samples' fitted scores are ``(fits * r) @ targets``, and their leverages ``leverages @ r``.
    fits: Floats
    leverages: Floats
    #: The function from ``r`` to the coefficients.
    coefficients: Callable[[Floats], Floats]


def fit_ridge(
    blocks: Iterable[Floats], width: int, classes: Ints, weights: Floats, penalty: float | None
) -> tuple[LinearClassifier, LeftOut]:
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
    LinearClassifier, LeftOut
    """
    n_samples, shares = len(classes), np.bincount(classes, weights) / weights.sum()
    keeps_vectors = n_samples <= min(width, _MAX_MATRIX_SIDE)
    max_width = _MAX_STORED_VALUES // n_samples
    if not keeps_vectors:
        max_width = int(np.clip(_MAX_COEFFICIENTS // len(shares), _MIN_WIDTH, _MAX_MATRIX_SIDE))
    hashing = _hashing_matrix(width, max_width) if width > max_width else None
    hashed = (_hashed(block, hashing) for block in blocks)

    tested = _choose_tested(classes)
    decompose = _by_samples if keeps_vectors else _by_features
    spectrum = decompose(hashed, min(width, max_width), classes, weights, tested)
    unit = spectrum.variances.sum() / weights.sum() or 1.0
    truth = classes[tested, None] == np.arange(len(shares))

    def errors(candidate: float) -> Floats:
        """Each tested sample's one-hot label minus its scores when it is left out."""
        reciprocals = 1 / (spectrum.variances + candidate * unit)
        leverages = spectrum.leverages @ reciprocals + weights[tested] / weights.sum()
        fitted = (spectrum.fits * reciprocals) @ spectrum.targets + shares
        return (truth - fitted) / (1 - leverages)[:, None]

    if penalty is None and len(tested):
        losses = [
            weights[tested] @ (errors(candidate) ** 2).sum(axis=1) for candidate in _PENALTIES
        ]
        penalty = float(_PENALTIES[np.argmin(losses)])
    penalty = penalty or _FALLBACK_PENALTIES[not keeps_vectors]
    coefficients = spectrum.coefficients(1 / (spectrum.variances + penalty * unit))
    gains = _equalising_gains(coefficients)
    coefficients *= gains
    linear = LinearClassifier(hashing, coefficients, shares - spectrum.mean @ coefficients, penalty)
    left_out = shares + gains * (truth - errors(penalty) - shares)
    return linear, LeftOut(left_out, classes[tested], weights[tested])


def _equalising_gains(coefficients: Floats) -> Floats:
    """The factors that give each class's coefficients the average length.

    Otherwise a class with many samples, or unusual ones, attracts the probes of other classes.
    """
    lengths = np.sqrt(np.einsum("fc,fc->c", coefficients, coefficients))
    return ratio(lengths.mean(), lengths, 1.0)


def _choose_tested(classes: Ints) -> Ints:
    """The samples to leave out in turn, which are those whose class has another sample.

    If they are too many, about the same number is taken from each class.
    """
    counts = np.bincount(classes)
    eligible = np.flatnonzero(counts[classes] > 1)
    n_tested = min(_MAX_TESTED, max(_MAX_TESTED_SCORES // len(counts), 100))
    if len(eligible) <= n_tested:
        return eligible
    ends = np.cumsum(1 / counts[classes[eligible]])
    return eligible[np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], n_tested)))]


def _by_samples(
    blocks: Iterable[Floats], width: int, classes: Ints, weights: Floats, tested: Ints
) -> _Spectrum:
    """Decompose the Gram matrix of the samples, which is the smaller one if samples are few."""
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
    """Decompose the scatter matrix of the features, which is summed block by block."""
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


def _hashing_matrix(width: int, n_hashed: int) -> Any:
    """The sparse matrix that adds each feature to one of ``n_hashed`` columns.

    Random signs keep the products of vectors unbiased.
    """
    rng = np.random.default_rng(0)
    places = np.arange(width), rng.permutation(width) % n_hashed
    return sparse.csr_array((rng.choice([-1.0, 1.0], width), places), shape=(width, n_hashed))


def _hashed(vectors: Floats, hashing: Any) -> Floats:
    return vectors if hashing is None else vectors @ hashing
