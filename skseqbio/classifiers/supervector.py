"""Sequences as vectors, through hidden Markov models that all samples share."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from tqdm.auto import tqdm

from skseqbio._samples import Sequences, Streams, concatenate_streams
from skseqbio._types import Bools, Floats, Ints, Samples
from skseqbio.classifiers.absence import refuse_absent, training_weights
from skseqbio.classifiers.inputs import SequenceEstimator
from skseqbio.classifiers.parameters import draw_seed
from skseqbio.hmm.batch import make_training_set
from skseqbio.hmm.supervector.learning import Design, Labelled, learn_model
from skseqbio.hmm.supervector.vectors import vector_blocks

#: For each group of streams that have equal lengths, each sample's streams joined side by side.
Joined = list[Sequences]


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSharedHMM(SequenceEstimator):
    """Base of the estimators that train shared models, and compute samples' vectors with them."""

    n_states: int = field(default=20, kw_only=False)
    n_views: int = 12
    transitions: bool = False
    relative_variances: bool = False
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: int = 0

    _keeps_float32 = True

    def _join_for_fit(self, streams: Streams, is_kept: Bools) -> Joined:
        """Group the streams that are equally long in every kept sample, and join those samples."""
        kept = np.flatnonzero(is_kept)
        streams = {name: [sequences[i] for i in kept] for name, sequences in streams.items()}
        names_by_lengths = defaultdict(list)
        for name, sequences in streams.items():
            names_by_lengths[tuple(map(len, sequences))].append(name)
        self._groups = list(names_by_lengths.values())
        return self._join_as_fitted(streams)

    def _join_as_fitted(self, streams: Streams) -> Joined:
        return [concatenate_streams({n: streams[n] for n in names}) for names in self._groups]

    def _learn(self, joined: Joined, weights: Floats, classes: Ints | None = None) -> None:
        """Train a model for each group of streams."""
        design = Design(
            int(check_scalar(self.n_states, "n_states", Integral, min_val=1)),
            int(check_scalar(self.n_views, "n_views", Integral, min_val=0)),
            bool(check_scalar(self.transitions, "transitions", (bool, np.bool_))),
            bool(check_scalar(self.relative_variances, "relative_variances", (bool, np.bool_))),
            draw_seed(self.random_state),
        )
        self._models = [
            learn_model(
                make_training_set(sequences, weights),
                [self._widths[name] for name in names],
                design,
                None if classes is None else Labelled(sequences, classes),
            )
            for names, sequences in zip(self._groups, joined, strict=True)
        ]

    @property
    def _n_features_out(self) -> int:
        return sum(model.width for model in self._models)

    def _vector_blocks(self, joined: Joined) -> Iterator[Floats]:
        total = len(joined[0])
        with tqdm(desc="Reading", total=total, unit="sample", disable=not self.verbose) as progress:
            for block in vector_blocks(self._models, joined, self.n_jobs):
                yield block
                progress.update(len(block))


class HMMSupervector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseSharedHMM):
    """Describe each sequence by how it departs from hidden Markov models of all sequences.

    A sequence is seen in several *views*. Each is a window that slides along it, at one time scale
    and with one scaling of the channels. Each view has one model, trained without labels. A
    sample's vector holds, for every state of every view, how much of the sample the state explains,
    and how the mean and the variance of those frames differ from the state's own. It suits any
    scikit-learn estimator, and does not depend on the other samples that are transformed with it.

    Parameters
    ----------
    n_states : int, default=20
        The number of hidden states in each view's model.
    n_views : int, default=12
        The number of views. Their windows range from a few frames to the median length of the
        samples. A view holds up to eight channels, so very many channels get more views than this.
        With 0, one model reads the frames as they are. Choose that if the frames are features
        already, and their order means little.
    transitions : bool, default=False
        Whether a frame's state depends on its neighbours', by forward-backward. If False, the model
        is a Gaussian mixture. The windows already hold the order of the frames, so transitions
        take more time and seldom add accuracy.
    relative_variances : bool, default=False
        Whether to compare the spread of a sample's frames in each state with its spread in all
        states. The vector then ignores a change that widens all states alike, such as a noisier
        sensor or another light. Leave it off if classes differ in their overall spread.
    random_state : int or RandomState, optional
        Controls the choice of the frames that train the models, and of their initial states.
    n_jobs : int, optional
        The number of joblib workers that compute the vectors. Small jobs run in one process.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    n_features_in_ : int
        The width of ``X``, only if it was a 2-D table.

    See Also
    --------
    SharedHMMClassifier : These vectors and a linear classifier, as one estimator.

    Examples
    --------
    >>> import numpy as np
    >>> from skseqbio import HMMSupervector
    >>> X = [np.sin(np.arange(n) / 3) for n in (40, 50, 60)]
    >>> HMMSupervector(random_state=0).fit_transform(X).shape
    (3, 4800)
    """

    def fit(self, X: Samples, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train the shared models.

        Parameters
        ----------
        X : list of samples
            Each is an array of shape (n_frames, n_features), or a dict of such streams. Streams
            that are equally long in every sample are read side by side, and others separately.
            NaN is a missing value. In a 2-D table, each row is one univariate series.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a sample twice.

        Returns
        -------
        self
        """
        self._models = []
        streams = self._read_for_fit(X)
        weights = training_weights(sample_weight, streams)
        self._learn(self._join_for_fit(streams, weights > 0), weights[weights > 0])
        return self

    def transform(self, X: Samples) -> Floats:
        """Compute one vector for each sample.

        Parameters
        ----------
        X : list of samples

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
        """
        streams = self._read_as_fitted(X)
        refuse_absent(streams)
        return np.vstack(list(self._vector_blocks(self._join_as_fitted(streams))))

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "_models", None))
