"""One hidden Markov model, without class labels."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted

from skseqbio import _samples
from skseqbio._samples import ONLY_STREAM, Sequences
from skseqbio._types import Floats, Ints, Samples
from skseqbio.classifiers import parameters as checks
from skseqbio.classifiers.inputs import as_numbers, forget_fit, learn_vocabulary
from skseqbio.classifiers.streaming import StateStream
from skseqbio.hmm.baum_welch import train_one
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import best_paths, score, state_posteriors
from skseqbio.hmm.settings import Settings

#: `Settings.auto_tol` is stricter than in a classifier, since here the parameters are the result.
_AUTO_TOL = 0.001
#: The frames that k-means draws for each state. More would take longer than they help.
_CLUSTERED_PER_STATE = 500


class Forecast(NamedTuple):
    """What `HMM.forecast` expects of the next frames. Each array has a row for each of them."""

    #: The probability of each state. A factorial model has an axis of layers before the states.
    states: Floats
    #: The mean of each feature or, for categorical emissions, the probability of each symbol.
    frames: Floats


@dataclass(kw_only=True, eq=False, repr=False)
class HMM(DensityMixin, BaseEstimator):
    """A hidden Markov model of one or more sequences.

    A 2-D array is one sequence with a row for each frame, and a list of arrays is several
    sequences. Results have the same form as the input. NaN is a missing value.

    Parameters
    ----------
    n_states : int, default=4
        Hidden states, in each layer if there are several.
    topology, emission, covariance_type, n_mix, dof
        As in `HMMClassifier`.
    n_layers : int, optional
        Makes it a linear factorial model with this many chains, each adding a vector to the mean.
    inference : {"auto", "exact", "variational"}, default="auto"
        For the factorial model, as in `FactorialHMMClassifier`.
    init : dict, optional
        Initial values for any of the fitted parameters, under their names without the underscore,
        such as ``"means"``. A zero in ``"startprob"`` or ``"transmat"`` stays zero.
    fixed : tuple of str, default=()
        The names in ``init`` whose values training must keep.
    warm_start : bool, default=False
        Whether `fit` continues from the parameters of the last fit, in place of ``init``.
    prior_weight : float, default=0.001
        The weight of each prior, in frames. The priors keep unseen transitions and symbols
        possible, and variances above zero. The default is close to maximum likelihood. With few
        frames, use 1.
    variance_floor : float, default=1e-6
        The smallest variance, as a fraction of the feature's variance over all frames.
    max_iter : int, default=1000
        The maximum number of EM iterations. Reaching it gives a `ConvergenceWarning`. With 0 there
        is no training, so a complete ``init`` is used as it is.
    tol : float or "auto", default="auto"
        As in `HMMClassifier`, except that "auto" trains until less than 0.001 per parameter is left
        to gain in log-likelihood.
    n_init : int, default=1
        Random starts, of which the best is kept.
    random_state : int or RandomState, optional
        Seeds the starts.

    Attributes
    ----------
    startprob_, transmat_, means_, covariances_, weights_, rates_, emissionprob_, symbols_ : ndarray
        As in `HMMClassifier` or `FactorialHMMClassifier`, without the axis of classes. The methods
        read them, so you may assign your own after ``fit``.
    history_ : ndarray of shape (n_iterations,)
        The log-likelihood plus the log-prior before each iteration.
    converged_ : bool
    n_iter_ : int
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skseqbio import HMM
    >>> x = np.array([[0.1], [-0.1], [0.0], [5.1], [4.9], [5.0]])
    >>> HMM(2, init={"means": [[0], [5]]}).fit(x).predict(x).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    n_states: int = field(default=4, kw_only=False)
    topology: checks.TopologyLike = "ergodic"
    emission: checks.EmissionName = "gaussian"
    covariance_type: checks.CovarianceType = "diag"
    n_mix: int = 1
    dof: float = 4.0
    n_layers: int | None = None
    inference: checks.Inference = "auto"
    init: Mapping[str, ArrayLike] | None = None
    fixed: Sequence[str] = ()
    warm_start: bool = False
    prior_weight: float = 0.001
    variance_floor: float = 1e-6
    max_iter: int = 1000
    tol: float | Literal["auto"] = "auto"
    n_init: int = 1
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Samples, y: Samples | None = None) -> Self:
        """Train the model by expectation-maximisation.

        Parameters
        ----------
        X : array-like of shape (n_frames, n_features), or a list of them
        y : array-like of shape (n_frames,), or a list of them, optional
            Each frame's known state, from 0 to ``n_states - 1``, or -1 where it is unknown.

        Returns
        -------
        self
        """
        is_warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
        given = self._public_parameters() if is_warm else _as_arrays(self.init, "init")
        symbols = self._model.parameters().get("symbols") if is_warm else None
        if not is_warm:
            forget_fit(self)
        sequences, is_single = self._read(X, reset=not is_warm)
        settings = self._settings(given, sum(map(len, sequences)))
        checks.check_readable({ONLY_STREAM: sequences}, {ONLY_STREAM: settings})
        states = None if y is None else _known_states([y] if is_single else y, sequences, settings)
        model = train_one(sequences, settings, given, states, symbols)

        self._model: Models = model
        self._names: list[str] = []
        for name, values in model.parameters().items():
            if name == "symbols":
                self.symbols_ = self._vocabulary.get(ONLY_STREAM, values)
                continue
            # Given values are returned exactly, without the rounding from centring the means.
            is_unchanged = name in given and (name in settings.fixed or not settings.max_iter)
            fitted = given[name].reshape(values.shape[1:]) if is_unchanged else values[0]
            setattr(self, f"{name}_", fitted.copy())
            self._names.append(name)
        self._fitted_fingerprint = self._fingerprint()
        self.history_, self.converged_ = model.history[0], bool(model.converged[0])
        self.n_iter_ = len(self.history_)
        if settings.max_iter and not self.converged_:
            message = "The model reached max_iter before it converged. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Samples) -> Any:
        """The most probable path of states, by the Viterbi algorithm.

        Parameters
        ----------
        X : array-like of shape (n_frames, n_features), or a list of them

        Returns
        -------
        ndarray of shape (n_frames,), or a list of them
            A factorial model gives shape (n_frames, n_layers).
        """
        model, sequences, is_single = self._prepare(X, must_be_possible=True)
        paths = best_paths(model, sequences)
        return paths[0] if is_single else paths

    def predict_proba(self, X: Samples) -> Any:
        """The probability of each state in each frame, given the whole sequence.

        Parameters
        ----------
        X : array-like of shape (n_frames, n_features), or a list of them

        Returns
        -------
        ndarray of shape (n_frames, n_states), or a list of them
            A factorial model gives shape (n_frames, n_layers, n_states).
        """
        model, sequences, is_single = self._prepare(X, must_be_possible=True)
        posteriors = state_posteriors(model, sequences)
        return posteriors[0] if is_single else posteriors

    def log_likelihood(self, X: Samples) -> Any:
        """The log-likelihood of each whole sequence, summed over all paths.

        Parameters
        ----------
        X : array-like of shape (n_frames, n_features), or a list of them

        Returns
        -------
        float, or ndarray of shape (n_sequences,)
        """
        model, sequences, is_single = self._prepare(X)
        scores = score(model, sequences)[:, 0]
        return float(scores[0]) if is_single else scores

    def score(self, X: Samples, y: ArrayLike | None = None) -> float:
        """The mean log-likelihood per observed frame; higher is better.

        Parameters
        ----------
        X : array-like of shape (n_frames, n_features), or a list of them
        y : ignored

        Returns
        -------
        float
        """
        log_likelihood, n_frames = self._log_likelihood_and_frames(X)
        return log_likelihood / n_frames

    def bic(self, X: Samples) -> float:
        """The Bayesian information criterion; lower is better.

        It is ``-2 * log_likelihood + n_parameters * log(n_frames)``. Fixed parameters do not count.

        Parameters
        ----------
        X : array-like of shape (n_frames, n_features), or a list of them

        Returns
        -------
        float
        """
        log_likelihood, n_frames = self._log_likelihood_and_frames(X)
        return float(self._model.n_parameters() * np.log(n_frames) - 2 * log_likelihood)

    def sample(
        self, n_frames: int = 1, *, random_state: int | np.random.RandomState | None = None
    ) -> tuple[NDArray[Any], Ints]:
        """Draw one sequence.

        Parameters
        ----------
        n_frames : int, default=1
        random_state : int or RandomState, optional
            By default, the model's own.

        Returns
        -------
        frames : ndarray of shape (n_frames, n_features)
        states : as `predict` gives them
        """
        check_scalar(n_frames, "n_frames", Integral, min_val=1)
        seed = checks.draw_seed(self.random_state if random_state is None else random_state)
        frames, states = self._current_model().draw(n_frames, np.random.default_rng(seed))
        return (self.symbols_[frames] if self._vocabulary else frames), states

    def forecast(self, X: Samples, n_frames: int = 1) -> Any:
        """The states and frames to expect after the end of a sequence.

        Parameters
        ----------
        X : array-like of shape (n_observed, n_features), or a list of them
        n_frames : int, default=1
            How far to look ahead.

        Returns
        -------
        Forecast, or a list of them
            A named tuple of the ``states``' probabilities, and the expected ``frames``.
        """
        check_scalar(n_frames, "n_frames", Integral, min_val=1)
        model, sequences, is_single = self._prepare(X, must_be_possible=True)
        fitted = {name: values[0] for name, values in model.parameters().items()}
        means = fitted["emissionprob" if "emissionprob" in fitted else "means"]
        if "weights" in fitted:
            means = np.einsum("km,kmd->kd", fitted["weights"], means)
        forecasts = []
        for posteriors in state_posteriors(model, sequences):
            states = [posteriors[-1]]
            for _ in range(n_frames):
                states.append(np.einsum("...i,...ij->...j", states[-1], fitted["transmat"]))
            ahead = np.array(states[1:])
            forecasts.append(Forecast(ahead, np.tensordot(ahead, means, axes=ahead.ndim - 1)))
        return forecasts[0] if is_single else forecasts

    def stream(self) -> StateStream:
        """Begin to filter a live signal, in constant memory and time per frame.

        Returns
        -------
        StateStream
            Its ``update(frames)`` gives each state's probability, given the frames so far.
        """
        return StateStream(self._current_model(), self._read_update)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "converged_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags

    def _settings(self, given: Mapping[str, Floats], n_frames: int) -> Settings:
        fixed = (self.fixed,) if isinstance(self.fixed, str) else tuple(self.fixed)
        if missing := [name for name in fixed if name not in given]:
            raise ValueError(f"fixed names {missing}, but init gives only {list(given)}.")
        parameters = self.get_params(deep=False) | {"covariance_pooling": 0, "alignment": "forward"}
        settings = checks.make_settings(parameters, checks.draw_seed(self.random_state), min_iter=0)
        if self.n_layers is not None:
            settings = checks.with_layers(settings, parameters, self.n_layers, n_frames)
        prior_weight = checks.check_number(self.prior_weight, "prior_weight", np.inf, "neither")
        return settings._replace(
            auto_tol=_AUTO_TOL,
            prior_weight=prior_weight,
            fixed=fixed,
            max_clustered_frames=_CLUSTERED_PER_STATE * settings.n_states,
        )

    def _public_parameters(self) -> dict[str, Floats]:
        return _as_arrays({name: getattr(self, f"{name}_") for name in self._names}, "HMM")

    def _current_model(self) -> Models:
        """The model as the public attributes have it, since users may assign to those."""
        if not self.__sklearn_is_fitted__():  # check_is_fitted alone is slow for short sequences.
            check_is_fitted(self)
        if self._fingerprint() == self._fitted_fingerprint:
            return self._model
        return self._model.with_parameters(self._public_parameters())

    def _fingerprint(self) -> list[tuple[Any, ...]]:
        arrays = (np.asarray(getattr(self, f"{name}_")) for name in self._names)
        return [(array.shape, array.tobytes()) for array in arrays]

    def _prepare(self, X: Any, must_be_possible: bool = False) -> tuple[Models, Sequences, bool]:
        model = self._current_model()
        sequences, is_single = self._read_probes(X)
        has_zeros = hasattr(self, "emissionprob_") and not np.all(self.emissionprob_)
        if must_be_possible and has_zeros and np.isinf(score(model, sequences)).any():
            raise ValueError("X has no path: the zeros in emissionprob_ make it impossible.")
        return model, sequences, is_single

    def _log_likelihood_and_frames(self, X: Any) -> tuple[float, float]:
        model, sequences, _ = self._prepare(X)
        n_frames = _samples.observed_lengths(sequences).sum()
        return float(score(model, sequences).sum()), float(n_frames)

    def _read_update(self, frames: Any) -> Floats:
        (sequence,), _ = self._read_probes([_samples.as_frames(frames, self.n_features_in_)])
        return sequence

    def _read_probes(self, X: Any) -> tuple[Sequences, bool]:
        sequences, is_single = self._read(X, reset=False)
        checks.check_readable({ONLY_STREAM: sequences}, {ONLY_STREAM: self._model.settings})
        return sequences, is_single

    def _read(self, X: Any, reset: bool) -> tuple[Sequences, bool]:
        """The sequences as numbers, and whether ``X`` was a single one."""
        is_single = _samples.is_one_sequence(X)
        samples = [X] if is_single else _samples.as_samples(X)
        if reset:
            is_categorical = self.emission == "categorical"
            self._vocabulary = learn_vocabulary(samples, lambda _: is_categorical)
            self._columns: _samples.Columns = {}
        columns = _samples.check_columns(samples, self._columns)
        if is_single and not self._vocabulary:
            # check_array takes as long as scoring a short sequence, so plain arrays skip it.
            if not (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
                samples = [check_array(X, ensure_all_finite="allow-nan", input_name="X")]
            if not reset and samples[0].shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {samples[0].shape[1]} features, but HMM is expecting "
                    f"{self.n_features_in_} features as input."
                )
        widths = None if reset else {ONLY_STREAM: self.n_features_in_}
        streams = _samples.as_streams(as_numbers(samples, self._vocabulary), widths)
        if ONLY_STREAM not in streams:
            raise ValueError("HMM takes plain sequences. Join the streams side by side first.")
        if reset:
            self._columns = columns
            self.n_features_in_: int = streams[ONLY_STREAM][0].shape[1]
        return streams[ONLY_STREAM], is_single


def _as_arrays(parameters: Mapping[str, Any] | None, owner: str) -> dict[str, Floats]:
    """Copies of a model's parameters, as arrays of numbers."""
    if not isinstance(parameters, Mapping | None):
        raise TypeError(f"{owner} must be a dict of parameters, but is {parameters!r}.")
    arrays: dict[str, Floats] = {}
    for name, values in (parameters or {}).items():
        try:
            arrays[name] = np.array(values, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{owner}'s {name} is not an array of numbers: {error}") from error
    return arrays


def _known_states(y: Any, sequences: Sequences, settings: Settings) -> list[Ints]:
    if settings.n_layers is not None:
        raise ValueError("A factorial model cannot be fitted to known states. Leave out y.")
    if len(y) != len(sequences):
        raise ValueError(f"X holds {len(sequences)} sequences, but y holds {len(y)} paths.")
    states = []
    for index, (own, sequence) in enumerate(zip(map(np.asarray, y), sequences, strict=True)):
        if own.shape not in ((len(sequence),), (len(sequence), 1)):
            raise ValueError(
                f"Sequence {index} has {len(sequence)} frames, but its states in y have shape "
                f"{own.shape}. y must give each frame's state, not a class label or a length."
            )
        if len(wrong := own[~np.isin(own, range(-1, settings.n_states))]):
            raise ValueError(
                f"y holds {wrong[0]}, but a state is a whole number from 0 to "
                f"{settings.n_states - 1}, or -1 where it is unknown."
            )
        states.append(own.ravel().astype(np.intp))
    return states
