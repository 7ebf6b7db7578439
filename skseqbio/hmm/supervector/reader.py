"""A view's shared HMM, and the vector that it makes of a sequence."""

from typing import NamedTuple

import numpy as np

from skseqbio._types import Bools, Floats
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions.base import ratio
from skseqbio.hmm.emissions.gaussian import Gaussian
from skseqbio.hmm.logspace import log, softmax
from skseqbio.hmm.recursions import forward_backward
from skseqbio.hmm.supervector.ranges import Range
from skseqbio.hmm.supervector.views import Batch, View

#: A path's log-probability is divided by this, so that a frame near a border counts for both
#: states. Higher values blur the states into one.
_TEMPERATURE = 3.0
#: MAP adaptation's relevance factor: a state needs more frames than this for its offsets to count.
_RELEVANCE = 2.0
#: Offsets weigh this power of their state's share of the frames, so rare states still have a say.
_SHARE_POWER = 0.25
#: The lengths of a vector's parts: the offsets of the means and of the variances, and the shares.
_PART_LENGTHS = (1.0, 0.7, 0.5)
#: Below this a root turns into a straight line, and so does not magnify rounding errors.
_ROOT_KNEE = 1e-3


class Reading(NamedTuple):
    """What a `Reader` finds in a batch. Each part of the vectors is ``sums * gains``."""

    encoded: Floats  #: (n_sequences, n_frames, width)
    posteriors: Floats  #: (n_sequences, n_states, n_frames)
    #: Sums over frames of the posteriors: times the deviations from the state's mean, times their
    #: squares less its variance, and alone. Shapes are (n_sequences, n_states, n_features or 1).
    sums: list[Floats]
    gains: list[Floats]
    #: The variances that are subtracted there: the states' own, or a multiple for each sequence.
    variances: Floats


class Reader(NamedTuple):
    """A view, and the HMM that all samples share in it."""

    view: View
    ranges: Range  #: of the view's features
    emission: Gaussian
    chain: Chain
    #: Whether posteriors come from forward-backward, or from each frame alone as in a mixture.
    uses_transitions: bool
    #: Whether a state's variance is first scaled by the sequence's spread around all the states.
    relative_variances: bool

    @property
    def n_states(self) -> int:
        """The model's number of states."""
        return self.emission.offsets.shape[1]

    @property
    def width(self) -> int:
        """The length of this view's vector."""
        return self.n_states * (2 * self.view.n_features + 1)

    @property
    def is_single_precision(self) -> bool:
        """Whether to read in float32, which halves the time.

        Its rounding would show a sample's batch, unless each sample has products of its own. So it
        serves only a mixture on plain frames, whose batches must then hold no padding.
        """
        return not (self.uses_transitions or self.view.step)

    def vectors(self, batch: Batch) -> Floats:
        """Each sequence's vector: (n_sequences, width)."""
        _, _, sums, gains, _ = self._read(batch)
        vectors = np.empty((len(batch.lengths), self.width))
        for own_sums, own_gains, part in zip(sums, gains, self._parts(vectors), strict=True):
            np.multiply(own_sums, own_gains, out=part)
        return vectors

    def evidence(self, batch: Batch, coefficients: Floats) -> list[Floats]:
        """Each frame's and state's share in the product of a vector and its ``coefficients``.

        With the gains held fixed, a vector is a sum over frames, so the shares add up to that
        product. For each sequence the result has shape (n_frames, n_states).
        """
        encoded, posteriors, _, gains, variances = self._read(batch)
        linear, square, constant = map(np.multiply, self._parts(coefficients), gains)
        means = self.emission.offsets
        frames, observed = self.emission.structure.decode(encoded, self.view.n_features)
        observed = np.broadcast_to(observed, frames.shape)
        terms = frames**2 @ square.mT + frames @ (linear - 2 * square * means).mT
        terms += observed @ (square * (means**2 - variances) - linear * means).mT
        terms += observed.mean(axis=2, keepdims=True) @ constant.mT
        terms *= posteriors.mT

        # A view's frame stands for several of the sequence's, which share its evidence.
        by_frame = []
        for own, n_frames in zip(terms, batch.lengths, strict=True):
            sources = (np.arange(n_frames) // self.view.stride).clip(
                max=self.view.length(n_frames) - 1
            )
            by_frame.append(own[sources] / np.bincount(sources)[sources, None])
        return by_frame

    def _read(self, batch: Batch) -> Reading:
        seen = self.view.read(batch)
        values, present = seen.values, seen.present
        if self.view.step:
            self.ranges.clip(values)
        if self.is_single_precision:
            values = values.astype(np.float32)
        encoded = self.emission.encode(values.mT, present)
        posteriors = self._posteriors(self.emission.log_density(encoded), present)
        statistics = self.emission.statistics(encoded, posteriors)

        counts, variances = statistics.weight.astype(np.float64), self.emission.covariances
        visits = counts.mean(axis=2, keepdims=True)
        n_frames = np.maximum(visits.sum(axis=1, keepdims=True), 1e-100)
        trust = (visits / n_frames) ** _SHARE_POWER / (counts + _RELEVANCE)
        expected = variances
        if self.relative_variances:
            squares = (statistics.second / variances).sum(axis=1, keepdims=True)
            expected = variances * ratio(squares, counts.sum(axis=1, keepdims=True), 1.0)
        sums = [statistics.first, statistics.second - counts * expected, visits]
        scales = [trust / np.sqrt(variances), trust / variances, 1 / n_frames]
        gains = list(map(_root_gains, sums, scales, _PART_LENGTHS))
        return Reading(encoded, posteriors, sums, gains, expected)

    def _posteriors(self, table: Floats, present: Bools) -> Floats:
        """Overwrite log-densities, of shape (n_sequences, n_states, n_frames), with posteriors."""
        if not self.uses_transitions:
            table += self.chain.log_start()[:, :, None].astype(table.dtype)
            table *= 1 / _TEMPERATURE
            return softmax(table, axis=1)
        chain = Chain(_tempered(self.chain.startprob), _tempered(self.chain.transmat))
        tempered = np.multiply(table.transpose(1, 2, 0), 1 / _TEMPERATURE, order="C")
        forward_backward(chain, tempered[None], 1.0 * present.T[None])
        table[...] = tempered.transpose(2, 0, 1)
        return table

    def _parts(self, vectors: Floats) -> list[Floats]:
        """The three parts in place, each of shape (n_sequences, n_states, n_features or 1)."""
        size = self.n_states * self.view.n_features
        parts = vectors[:, :size], vectors[:, size : 2 * size], vectors[:, 2 * size :]
        return [part.reshape(len(vectors), self.n_states, -1) for part in parts]


def _tempered(probabilities: Floats) -> Floats:
    return softmax(log(probabilities) / _TEMPERATURE, axis=-1)


def _root_gains(sums: Floats, scales: Floats, length: float) -> Floats:
    """The factors that take ``sums`` to the signed roots of ``sums * scales``, at this length."""
    roots = np.abs(sums * scales)
    norms = np.sqrt(roots.sum(axis=(1, 2), keepdims=True) + _ROOT_KNEE)
    roots += _ROOT_KNEE
    np.sqrt(roots, out=roots)
    roots *= norms / length
    return np.divide(scales, roots, out=roots)
