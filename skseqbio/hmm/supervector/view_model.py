"""The model of one view, and the vector that it makes of a sequence."""

from typing import NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.emissions.diagonal import Diagonal, Moments, quadratic
from skseqbio.hmm.logspace import log, softmax
from skseqbio.hmm.recursions import forward_backward
from skseqbio.hmm.supervector.scaling import Padded
from skseqbio.hmm.supervector.views import View

#: A path's log-probability is divided by this, so that a frame near a border counts for both
#: states. Higher values blur the states into one.
_TEMPERATURE = 3.0
#: MAP adaptation's relevance factor: a state needs more frames than this for its offsets to count.
_RELEVANCE = 2.0
#: Offsets are weighted by their state's share of the frames to this power. A lower power gives
#: rare states more weight, along with their noise.
_SHARE_POWER = 0.25
#: The norms of a vector's three parts: offsets of the means, offsets of the variances, and shares.
_PART_LENGTHS = (1.0, 0.7, 0.5)
#: Below this value the square root is replaced by a line, so as not to magnify rounding errors.
_ROOT_KNEE = 1e-3

_DIAGONAL = Diagonal()


class Evidence(NamedTuple):
    """Two ways to split one sequence's part in a score. Each has a row for each of its frames."""

    by_state: Floats
    by_feature: Floats


class _Terms(NamedTuple):
    """The three parts of the vectors, each of which is ``sums * gains``."""

    #: The sums over frames of ``g * (x - mean)``, ``g * ((x - mean)**2 - variance)`` and ``g``,
    #: where ``g`` is a state's posterior. Shapes are (n_sequences, n_states, n_features or 1).
    sums: list[Floats]
    gains: list[Floats]
    #: The variances in the second sum: the states' own, or a multiple of them for each sequence.
    variances: Floats


class ViewModel(NamedTuple):
    """A view, and the diagonal Gaussian states that all samples share in it."""

    view: View
    origin: Floats  #: Frames are read relative to this. Shape (1, n_features).
    means: Floats  #: Shape (1, n_states, n_features).
    variances: Floats  #: Shape (1, n_states, n_features).
    shares: Floats  #: Each state's share of the training frames, shape (n_states,).
    #: With transitions, posteriors come from forward-backward. Without, the model is a mixture.
    transmat: Floats | None
    #: Whether a state's variance is first scaled by the sequence's spread around all the states.
    relative_variances: bool

    @property
    def width(self) -> int:
        """The length of this view's vector."""
        return 2 * self.means.size + len(self.shares)

    def vectors(self, scaled: Padded) -> Floats:
        """Each sequence's vector, shape (n_sequences, width)."""
        sums, gains, _ = self._terms(*self._read(scaled))
        parts = map(np.multiply, sums, gains)
        return np.hstack([part.reshape(len(scaled.lengths), -1) for part in parts])

    def evidence(self, scaled: Padded, coefficients: Floats) -> list[Evidence]:
        """Each frame's part in the product of its sequence's vector and ``coefficients``.

        With the gains held fixed, a vector is a sum over frames, so the parts add up to that
        product. What a state's share of the frames adds is divided equally among the features.
        """
        encoded, posteriors = self._read(scaled)
        _, gains, variances = self._terms(encoded, posteriors)
        means, (_, n_states, n_features) = self.means, self.means.shape
        linear, square, constant = (
            part.reshape(len(part), n_states, -1) * own_gains
            for part, own_gains in zip(
                np.split(coefficients, [means.size, 2 * means.size], axis=1), gains, strict=True
            )
        )
        frames, observed = _DIAGONAL.decode(encoded, n_features)
        # In each state, a feature's part is a polynomial of the second degree in its value.
        powers = [frames**2, frames, np.broadcast_to(observed, frames.shape)]
        factors = [
            square,
            linear - 2 * square * means,
            square * (means**2 - variances) - linear * means + constant / n_features,
        ]
        pairs = list(zip(powers, factors, strict=True))
        by_state = np.sum([power @ factor.mT for power, factor in pairs], axis=0) * posteriors.mT
        by_feature = np.sum([power * (posteriors.mT @ factor) for power, factor in pairs], axis=0)

        # A view's frame stands for several of the sequence's, which share its evidence.
        found = []
        for n_frames, *tables in zip(scaled.lengths, by_state, by_feature, strict=True):
            sources = np.minimum(
                np.arange(n_frames) // self.view.stride, self.view.length(n_frames) - 1
            )
            n_sharing = np.bincount(sources)[sources, None]
            found.append(Evidence(*(table[sources] / n_sharing for table in tables)))
        return found

    def _read(self, scaled: Padded) -> tuple[Floats, Floats]:
        """The view's encoded frames, and the posteriors: (n_sequences, n_states, n_frames)."""
        frames = self.view.read(scaled)
        present = frames.present
        encoded = _DIAGONAL.encode(frames.values.mT, self.origin, present)
        table = log_densities(encoded, self.means, self.variances, _TEMPERATURE)
        if self.transmat is None:
            table += log(self.shares)[:, None] / _TEMPERATURE
            return encoded, softmax(table, axis=1)
        return encoded, _smoothed_posteriors(table, present, self.shares, self.transmat)

    def _terms(self, encoded: Floats, posteriors: Floats) -> _Terms:
        counts, _, first, second = moments(encoded, self.means, posteriors)
        visits = counts.mean(axis=2, keepdims=True)
        n_frames = np.maximum(visits.sum(axis=1, keepdims=True), 1e-30)
        trust = (visits / n_frames) ** _SHARE_POWER / (counts + _RELEVANCE)
        expected = variances = self.variances
        if self.relative_variances:
            squares = (second / variances).sum(axis=1, keepdims=True)
            expected = variances * ratio(squares, counts.sum(axis=1, keepdims=True), 1.0)
        sums = [first, second - counts * expected, visits]
        weights = self.view.feature_weights
        scales = [trust * (weights / variances**0.5), trust * (weights / variances), 1 / n_frames]
        return _Terms(sums, list(map(_root_gains, sums, scales, _PART_LENGTHS)), expected)


def log_densities(encoded: Floats, means: Floats, variances: Floats, temperature: float) -> Floats:
    """Gaussian log-densities divided by a temperature, without the term that all states share."""
    factor = -0.5 / temperature
    return quadratic(means, factor / variances, factor * np.log(variances))(encoded)


def moments(encoded: Floats, means: Floats, posteriors: Floats) -> Moments:
    """Each state's sums of posteriors, of deviations from its mean, and of their squares."""
    return _DIAGONAL.moments(encoded, means, means, posteriors, posteriors)


def _smoothed_posteriors(table: Floats, present: Bools, shares: Floats, transmat: Floats) -> Floats:
    """Overwrite tempered log-densities with the posteriors of forward-backward."""
    start, moves = (
        softmax(log(own.astype(float))[None, None] / _TEMPERATURE, axis=-1)
        for own in (shares, transmat)
    )
    by_frame = np.array(table.transpose(1, 2, 0)[None], np.float64, order="C")
    forward_backward(Chain(start, moves), by_frame, 1.0 * present.T[None])
    table[...] = by_frame[0].transpose(2, 0, 1)
    return table


def _root_gains(sums: Floats, scales: Floats, length: float) -> Floats:
    """The factors that turn ``sums`` into the signed square roots of ``sums * scales``.

    Each sequence's roots are also scaled to the norm ``length``.
    """
    roots = np.abs(sums * scales)
    norms = np.sqrt(roots.sum(axis=(1, 2), keepdims=True) + _ROOT_KNEE)
    roots += _ROOT_KNEE
    np.sqrt(roots, out=roots)
    roots *= norms / length
    return np.divide(scales, roots, out=roots)
