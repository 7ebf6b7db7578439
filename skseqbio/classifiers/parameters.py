"""Checking the estimators' parameters, and turning them into the settings of `skseqbio.hmm`."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state, check_scalar

from skseqbio._samples import Streams, sample_name
from skseqbio._types import Floats
from skseqbio.hmm.chain import make_topology
from skseqbio.hmm.emissions import family_of
from skseqbio.hmm.settings import Settings

TopologyLike = Literal["ergodic", "left-right", "cyclic"] | ArrayLike
EmissionName = Literal["gaussian", "student", "exemplar", "categorical", "poisson"]
CovarianceType = Literal["diag", "spherical", "full", "tied"]
Alignment = Literal["forward", "viterbi", "uniform", "parts"]
Inference = Literal["auto", "exact", "variational"]

#: The parameters that describe one stream's models.
MODEL_PARAMETERS = (
    "n_states",
    "topology",
    "emission",
    "covariance_type",
    "covariance_pooling",
    "variance_floor",
    "n_mix",
    "dof",
    "alignment",
    "max_iter",
    "tol",
    "n_init",
)

#: The limits of exact inference, whose time and memory grow with the number of joint states.
_MAX_JOINT_STATES = {"auto": 2**12, "exact": 2**16, "variational": 0}
_MAX_EXACT_BYTES = 2**30

#: For each emission without covariances, the parameters that must keep their default values.
_UNUSED: dict[str, dict[str, Any]] = {
    "exemplar": {"covariance_type": "diag", "n_mix": 1},
    "categorical": {"covariance_type": "diag", "n_mix": 1, "covariance_pooling": 0.0},
    "poisson": {"covariance_type": "diag", "n_mix": 1, "covariance_pooling": 0.0},
}


def make_settings(parameters: Mapping[str, Any], seed: int, min_iter: int = 1) -> Settings:
    """Check the `MODEL_PARAMETERS`, and refuse combinations that make no sense."""
    given = {name: parameters[name] for name in MODEL_PARAMETERS}
    for name, least in {"n_states": 1, "n_mix": 1, "max_iter": min_iter, "n_init": 1}.items():
        given[name] = int(check_scalar(given[name], name, Integral, min_val=least))
    given["dof"] = check_number(given["dof"], "dof", np.inf, "neither")
    for name, largest, boundaries in (
        ("variance_floor", np.inf, "neither"),
        ("tol", np.inf, "both"),
        ("covariance_pooling", 1, "both"),
    ):
        is_auto = isinstance(given[name], str) and given[name] == "auto"
        given[name] = None if is_auto else check_number(given[name], name, largest, boundaries)
    # Automatic pooling is 0 until training has seen the data.
    auto_pooling = given["covariance_pooling"] is None
    given["covariance_pooling"] = given["covariance_pooling"] or 0.0
    check_choice(given["emission"], "emission", get_args(EmissionName))
    check_choice(given["covariance_type"], "covariance_type", get_args(CovarianceType))
    check_choice(given["alignment"], "alignment", get_args(Alignment))
    refuse_unless(given, _UNUSED.get(given["emission"], {}), f"emission={given['emission']!r}")
    if given["alignment"] == "parts":
        refuse_unless(given, {"emission": "exemplar"}, "alignment='parts'")

    topology = make_topology(given.pop("topology"), given.pop("n_states"))
    runs_in_order = np.diagonal(topology.moves).all() and np.diagonal(topology.moves, 1).all()
    if given["alignment"] == "uniform" and not runs_in_order:
        raise ValueError(
            "alignment='uniform' needs a topology in which every state may stay, or move to the "
            "next one."
        )
    auto_pooling &= given["emission"] not in _UNUSED
    return Settings(topology, seed=seed, auto_pooling=auto_pooling, **given)


def with_layers(
    settings: Settings, given: Mapping[str, Any], n_layers: Any, n_frames: int
) -> Settings:
    """The settings of a linear factorial model that is trained on ``n_frames`` frames."""
    n_layers = int(check_scalar(n_layers, "n_layers", Integral, min_val=1))
    inference = given["inference"]
    check_choice(inference, "inference", get_args(Inference))
    refuse_unless(given, {"emission": "gaussian", "n_mix": 1}, "the 'linear' factorial model")
    n_joint, most = settings.n_states**n_layers, _MAX_JOINT_STATES[inference]
    n_tables = n_layers + 4  # Forward-backward holds about this many, of 8-byte floats.
    fits = n_joint <= most and 8 * n_tables * n_joint * n_frames <= _MAX_EXACT_BYTES
    if inference == "exact" and not fits:
        raise ValueError(
            f"inference='exact' cannot hold n_states ** n_layers = {settings.n_states} ** "
            f"{n_layers} joint states for a model of {n_frames} frames: the limits are {most:,} "
            "joint states and 1 GiB. Use inference='variational' or 'auto', or a smaller model."
        )
    if not fits:
        refuse_unless(given, {"alignment": "forward"}, "variational inference")
    return settings._replace(n_layers=n_layers, variational=not fits)


def check_readable(streams: Streams, settings: Mapping[str, Settings]) -> None:
    """Refuse the first sequence that its stream's emission cannot read."""
    for name, sequences in streams.items():
        family = family_of(settings[name])
        for index, sequence in enumerate(sequences):
            if reason := family.why_unreadable(sequence, settings[name]):
                raise ValueError(f"{sample_name(index, name)} {reason}")


def draw_seed(random_state: Any) -> int:
    """An integer seed, from a ``random_state`` as scikit-learn takes it."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the named choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, but is {value!r}.")


def refuse_unless(given: Mapping[str, Any], required: Mapping[str, Any], context: str) -> None:
    """Raise an error unless the parameters have the values that ``context`` requires."""
    for name, value in required.items():
        if not np.array_equal(given[name], value):
            raise ValueError(
                f"{name}={given[name]!r} makes no sense with {context}. Use {name}={value!r}."
            )


def check_stream_weights(weights: Any, names: Collection[str]) -> dict[str, float]:
    """A weight for each stream, from None, a sequence in the streams' order, or a dict."""
    if weights is None:
        return dict.fromkeys(names, 1.0)
    if isinstance(weights, Mapping):
        check_stream_names(weights, "stream_weights", names)
        weights = [weights.get(name, 1.0) for name in names]
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != (len(names),):
        raise ValueError(
            f"stream_weights has shape {values.shape}, but the streams are {list(names)}."
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise ValueError(f"stream_weights must be finite, not negative and not all zero: {values}.")
    return dict(zip(names, values.tolist(), strict=True))


def check_stream_names(by_stream: Mapping[str, Any], name: str, names: Collection[str]) -> None:
    """Refuse a dict that names a stream which the samples do not have."""
    unknown = [key for key in by_stream if key not in names]
    if unknown:
        raise ValueError(f"{name} names {unknown}, but the streams are {list(names)}.")


def class_log_prior(prior: Any, classes: NDArray[Any], counts: NDArray[Any]) -> Floats:
    """The log of each class's prior probability; ``counts`` are the classes' training weights."""
    if prior is None or isinstance(prior, str):
        check_choice(prior or "uniform", "class_prior", ("uniform", "empirical"))
        prior = counts if prior == "empirical" else np.ones(len(classes))
    elif isinstance(prior, Mapping):
        missing = [label for label in classes.tolist() if label not in prior]
        if missing:
            raise ValueError(f"class_prior has no entry for the classes {missing}.")
        prior = [prior[label] for label in classes.tolist()]
    values = np.asarray(prior, dtype=np.float64)
    if values.shape != classes.shape:
        raise ValueError(f"class_prior has shape {values.shape}, but y has {len(classes)} classes.")
    if not (np.isfinite(values).all() and values.min() > 0):
        raise ValueError(f"class_prior must be positive and finite, but is {values}.")
    return np.log(values / values.sum())


def check_number(value: Any, name: str, largest: float, boundaries: str) -> float:
    """A number from 0 to ``largest``. ``boundaries`` says which of those two are allowed."""
    check_scalar(value, name, Real, min_val=0, max_val=largest, include_boundaries=boundaries)
    if np.isnan(value):
        raise ValueError(f"{name} must be a number, but is NaN.")
    return float(value)
