"""The Baum-Welch algorithm (EM) for a batch of models, and the models from which it starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Batch, TrainingSet, pack
from skseqbio.hmm.chain import Chain, make_topology
from skseqbio.hmm.emissions import Emission, family_of
from skseqbio.hmm.emissions.shared import Shared
from skseqbio.hmm.inference import inference_of
from skseqbio.hmm.models import Models
from skseqbio.hmm.segmentation import TIE, one_hot
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Stack

#: A sequence with this many frames per state may hold regimes: states that last long, and that no
#: single frame reveals. Looking for them costs about three iterations.
_FRAMES_PER_REGIME = 50


@dataclass(frozen=True, eq=False)
class _Run(Stack):
    """The models that are still in training, with their data."""

    rows: Ints  #: Each model's index in the original batch.
    chain: Chain
    emission: Emission
    encoded: NDArray[Any]
    batch: Batch
    marginals: Floats | None  #: Variational inference resumes from these.


def train_batch(training_sets: Sequence[TrainingSet], settings: Settings, shared: Any) -> Models:
    """Fit one model to each training set, all in one batch."""
    frames, batch = pack(training_sets)
    return _best_of_starts(lambda rng: _start(frames, batch, settings, shared, rng), settings)


def _best_of_starts(start: Callable[[np.random.Generator], _Run], settings: Settings) -> Models:
    """Train from ``settings.n_init`` starts, and keep the best result for each model."""
    results = []
    for attempt in range(settings.n_init):
        run = start(np.random.default_rng([settings.seed, attempt]))
        results.append(_iterate(run, settings))
    if len(results) == 1 or not settings.max_iter:
        return results[0]
    objectives = [[history[-1] for history in models.history] for models in results]
    tie_break = TIE * run.batch.weights.sum(axis=1) * np.arange(settings.n_init)[:, None]
    best = np.argmax(objectives - tie_break, axis=0)
    return results[0].join(results[1:]).take(best * len(best) + np.arange(len(best)))


def _start(
    frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
) -> _Run:
    """Initial models from clusters of frames or, if those fit better, of windows of frames.

    Where states differ too little for single frames to show them, clusters of frames give a chain
    without memory. That is a plateau of the likelihood, which EM leaves very slowly.
    """
    run = _from_clusters(frames, batch, settings, shared, rng)
    is_long = batch.lengths.max(axis=1) >= _FRAMES_PER_REGIME * settings.n_states
    is_plain = settings.n_layers is None and settings.alignment in ("forward", "viterbi")
    if not is_long.any() or not is_plain or settings.topology.is_ordered or settings.n_states == 1:
        return run
    regimes = _from_clusters(frames, batch, settings._replace(cluster_windows=True), shared, rng)
    gains = _em_step(regimes, settings)[0] - _em_step(run, settings)[0]
    is_better = is_long & (gains > TIE * batch.weights.sum(axis=1))
    chosen = run.rows + is_better * len(run.rows)
    return replace(
        run,
        chain=run.chain.join([regimes.chain]).take(chosen),
        emission=run.emission.join([regimes.emission]).take(chosen),
    )


def _from_clusters(
    frames: Floats, batch: Batch, settings: Settings, shared: Any, rng: np.random.Generator
) -> _Run:
    """Initial models from one assignment of frames to states."""
    n_states = settings.n_states
    emission, states = family_of(settings).initial(frames, batch, settings, shared, rng)
    paths = states.swapaxes(0, 1)
    counts = np.stack([batch.count_transitions(path, n_states) for path in paths], axis=1)
    chain = settings.topology.estimate(np.zeros(counts.shape[:3]), counts)
    encoded = emission.encode(frames, batch.present)
    if settings.cluster_windows:  # Regimes may differ in their variances alone.
        emission = emission.updated(encoded, one_hot(paths[0], n_states) * batch.weights[:, None])
    marginals = np.stack([one_hot(p, n_states) for p in paths], 1) if settings.variational else None
    return _Run(np.arange(len(frames)), chain, emission, encoded, batch, marginals)


def _em_step(run: _Run, settings: Settings) -> tuple[Floats, _Run]:
    """Each model's objective (log-likelihood plus log-prior), and the models one iteration on."""
    (log_likelihood, starts, transitions), emission, marginals = inference_of(settings).em_step(
        run.chain, run.emission, run.encoded, run.batch, run.marginals
    )
    objective = (log_likelihood * run.batch.sequence_weights).sum(axis=1)
    objective += settings.prior_weight * settings.topology.log_prior(run.chain)
    objective += run.emission.log_prior()

    estimate = settings.topology.estimate(starts, transitions, settings.prior_weight)
    chain = Chain(
        run.chain.startprob if "startprob" in settings.fixed else estimate.startprob,
        run.chain.transmat if "transmat" in settings.fixed else estimate.transmat,
    )
    return objective, replace(run, chain=chain, emission=emission, marginals=marginals)


def _iterate(run: _Run, settings: Settings) -> Models:
    """Repeat EM steps. A model leaves the batch once it has converged."""
    n_models = len(run.rows)
    histories: list[list[float]] = [[] for _ in range(n_models)]
    recent = np.full((n_models, 3), np.nan)
    finished = []
    for _ in range(settings.max_iter):
        objective, improved = _em_step(run, settings)
        for row, value in zip(run.rows.tolist(), objective.tolist(), strict=True):
            histories[row].append(value)
        recent[run.rows] = np.column_stack([recent[run.rows, 1:], objective])
        done = _have_converged(recent[run.rows], run, settings)
        if done.any():
            finished.append((run.rows[done], run.chain.take(done), run.emission.take(done)))
            improved = improved.take(~done)
        run = improved
        if done.all():
            break

    rows, chains, emissions = zip(*finished, (run.rows, run.chain, run.emission), strict=True)
    order = np.argsort(np.concatenate(rows))
    return Models(
        settings,
        chains[0].join(chains[1:]).take(order),
        emissions[0].join(emissions[1:]).take(order),
        history=np.fromiter(map(np.array, histories), dtype=object),
        converged=~np.isin(np.arange(n_models), run.rows),
    )


def _have_converged(objectives: Floats, run: _Run, settings: Settings) -> Bools:
    """Judge by each model's last three objectives, of which the first two may be NaN."""
    earlier_gain, gain = np.diff(objectives).T
    n_frames = (run.batch.lengths * run.batch.sequence_weights).sum(axis=1)
    if settings.tol is not None:
        return (gain < settings.tol * n_frames) & (settings.tol > 0)
    # Near an optimum, the gains shrink by a constant ratio r, so gain / (1 - r) is left (Aitken's
    # extrapolation). On a plateau the gains are small too, but r is near 1 or above.
    n_parameters = sum(settings.topology.n_parameters.values()) * (settings.n_layers or 1)
    n_parameters += sum(array[0].size for array in run.emission.parameters().values())
    is_close = gain * earlier_gain < settings.auto_tol * n_parameters * (earlier_gain - gain)
    return is_close | (gain < 1e-10 * n_frames)


def train_one(
    sequences: Sequence[Floats],
    settings: Settings,
    given: Mapping[str, Floats],
    states: Sequence[Ints] | None,
    symbols: Any,
) -> Models:
    """Fit one model, of which the user may know some parameters or some frames' states.

    Parameters
    ----------
    sequences : sequence of ndarray of shape (n_frames, n_features)
    settings : Settings
    given : dict of ndarray
        Initial values for any of `Models.parameters`, without the axis of models.
    states : sequence of ndarray of shape (n_frames,), or None
        Each frame's state, or -1 where it is unknown.
    symbols : array-like or None
        The symbols that the columns of a given ``emissionprob`` stand for.
    """
    order = np.argsort([-len(sequence) for sequence in sequences], kind="stable")
    training_set = TrainingSet([sequences[index] for index in order], np.ones(len(order)))
    frames, batch = pack([training_set])
    if states is not None:
        # Padding is packed as zero, so the states are shifted by one to make that "unknown".
        shifted, _ = pack(
            [TrainingSet([states[i][:, None] + 1.0 for i in order], np.ones(len(order)))]
        )
        batch = replace(batch, known_states=shifted[:, :, 0].astype(np.intp) - 1)
    settings = _keeping_zeros(settings, given)
    family = family_of(settings)
    shared = family.share(family.summarise([training_set], settings))
    if isinstance(shared, Shared):
        # Classifiers ignore a feature that never varied, but a single model must describe it.
        shared = shared._replace(constant=np.zeros_like(shared.constant))
    if "emissionprob" in given and settings.emission == "categorical":
        shared = _column_symbols(shared, given["emissionprob"].shape[-1], symbols)

    def start(rng: np.random.Generator) -> _Run:
        if given.keys() & {"means", "emissionprob"}:
            # Clusters would not be numbered as the given states are, so start from a uniform chain.
            run = _from_clusters(frames, batch, settings._replace(alignment="uniform"), shared, rng)
            no_counts = 0 * run.chain.startprob, 0 * run.chain.transmat
            run = replace(run, chain=settings.topology.estimate(*no_counts))
        elif states is None:
            run = _start(frames, batch, settings, shared, rng)
        else:
            run = _from_known_states(_from_clusters(frames, batch, settings, shared, rng), settings)
        if given:
            run = _with_given(run, settings, given)
        if states is not None:
            _check_known_states(run)
        return run

    return _best_of_starts(start, settings)


def _keeping_zeros(settings: Settings, given: Mapping[str, Floats]) -> Settings:
    """Restrict the topology, so that a given probability of zero stays zero."""
    topology, n_states = settings.topology, settings.n_states
    if "transmat" in given and given["transmat"].shape[-2:] == (n_states, n_states):
        moves: Any = (given["transmat"] > 0).reshape(-1, n_states, n_states).any(axis=0)
        if (moves & ~topology.moves).any():
            raise ValueError("The given transmat has a move that the topology forbids.")
        topology = make_topology(moves, n_states) if moves.any(axis=1).all() else topology
    if "startprob" in given and given["startprob"].shape[-1:] == (n_states,):
        starts: Any = (given["startprob"] > 0).reshape(-1, n_states).any(axis=0)
        topology = topology._replace(starts=starts) if starts.any() else topology
    return settings._replace(topology=topology)


def _column_symbols(seen: tuple[float, ...], n_columns: int, symbols: Any) -> tuple[float, ...]:
    """The given ``symbols``. Without them: 0, 1, 2 and so on if that fits, or else those seen."""
    candidates: list[Any] = [np.arange(n_columns), seen] if symbols is None else [symbols]
    for candidate in candidates:
        if len(candidate) == n_columns and np.isin(seen, candidate).all():
            return tuple(map(float, candidate))
    raise ValueError(
        f"The given emissionprob has {n_columns} columns, which do not match the {len(seen)} "
        f"symbols in X, from {seen[0]:g} to {seen[-1]:g}."
    )


def _with_given(run: _Run, settings: Settings, given: Mapping[str, Floats]) -> _Run:
    models = Models(settings, run.chain, run.emission, np.empty(1, object), np.zeros(1, bool))
    names = [name for name in models.parameters() if name != "symbols"]
    if unknown := sorted(given.keys() - names):
        raise ValueError(f"init has {unknown}, but this model's parameters are {names}.")
    models = models.with_parameters(given)
    return replace(run, chain=models.chain, emission=models.emission)


def _from_known_states(run: _Run, settings: Settings) -> _Run:
    """Estimate each state from its known frames. One without any takes a cluster of the rest."""
    batch, emission, n_states = run.batch, run.emission, settings.n_states
    known: Any = batch.known_states
    members = one_hot(known, n_states)
    if not (is_seen := members[0].sum(axis=1) > 0).all():
        clusters = one_hot(emission.log_density(run.encoded).argmax(axis=1), n_states)
        _, order = linear_sum_assignment(members[0] @ clusters[0].T, maximize=True)
        clusters = clusters[:, order]
        members[:, ~is_seen] = (clusters * (known[:, None] < 0))[:, ~is_seen]
        if settings.n_mix == 1:
            emission = emission.updated(run.encoded, clusters * batch.weights[:, None])
    emission = emission.updated(run.encoded, members * batch.weights[:, None])
    # "Unknown" is counted as an extra state, whose transitions are then dropped.
    counts = batch.count_transitions(known % (n_states + 1), n_states + 1)[:, None, :-1, :-1]
    chain = settings.topology.estimate(0 * run.chain.startprob, counts)
    return replace(run, chain=chain, emission=emission)


@np.errstate(all="ignore")
def _check_known_states(run: _Run) -> None:
    table = np.zeros((1, *run.chain.joint_shape, run.batch.present.size))
    expectations = run.batch.forward_backward(run.chain, run.batch.impose_known_states(table))
    if not np.isfinite(expectations.log_likelihood).all():
        raise ValueError(
            "The known states in y start or move in a way that the topology, or a zero in the "
            "given startprob or transmat, forbids."
        )
