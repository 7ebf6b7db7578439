"""Training one model from what the user knows: some parameters, or some frames' states."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.baum_welch import Run, best_attempt, cluster, guess
from skseqbio.hmm.chain import make_topology
from skseqbio.hmm.emissions import family_of
from skseqbio.hmm.emissions.shared import Shared
from skseqbio.hmm.models import Models
from skseqbio.hmm.segmentation import one_hot
from skseqbio.hmm.settings import Settings


def train_one(
    sequences: Sequence[Floats],
    settings: Settings,
    given: Mapping[str, Floats],
    states: Sequence[Ints] | None = None,
    symbols: Any = None,
) -> Models:
    """Fit one model.

    Parameters
    ----------
    sequences : sequence of ndarray of shape (n_frames, n_features)
    settings : Settings
    given : dict of ndarray
        First values of any of `Models.parameters`, without the axis of models.
    states : sequence of ndarray of shape (n_frames,), optional
        Each frame's state, or -1 where it is unknown.
    symbols : array-like, optional
        What the columns of a given ``emissionprob`` stand for.
    """
    order = np.argsort([-len(sequence) for sequence in sequences], kind="stable")
    subject = Subject([sequences[index] for index in order], np.ones(len(order)))
    frames, layout = pack([subject])
    if states is not None:
        # Empty slots are packed as zero, which must come to mean an unknown state.
        labels, _ = pack([subject._replace(sequences=[states[i][:, None] + 1.0 for i in order])])
        layout = replace(layout, known_states=labels[:, :, 0].astype(np.intp) - 1)
    settings = _keeping_zeros(settings, given)
    family = family_of(settings)
    shared = family.share(family.summarise([subject], settings))
    if isinstance(shared, Shared):
        # Classifiers ignore a feature that never varied. A lone model must describe it.
        shared = shared._replace(constant=np.zeros_like(shared.constant))
    if "emissionprob" in given and settings.emission == "categorical":
        shared = _symbols(shared, given["emissionprob"].shape[-1], symbols)

    def start(rng: np.random.Generator) -> Run:
        if given.keys() & {"means", "emissionprob"}:
            # Clusters would be numbered otherwise than the given states, so assume nothing.
            run = cluster(frames, layout, settings._replace(alignment="uniform"), shared, rng)
            zeros = 0 * run.chain.startprob, 0 * run.chain.transmat
            run = replace(run, chain=settings.topology.estimate(*zeros))
        elif states is None:
            run = guess(frames, layout, settings, shared, rng)
        else:
            run = _from_known_states(cluster(frames, layout, settings, shared, rng), settings)
        run = _with_given(run, settings, given)
        if states is not None:
            _check_possible(run)
        return run

    return best_attempt(start, settings)


def _keeping_zeros(settings: Settings, given: Mapping[str, Floats]) -> Settings:
    """With a topology in which a given probability of zero stays zero."""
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


def _symbols(seen: tuple[float, ...], n_columns: int, symbols: Any) -> tuple[float, ...]:
    """The symbols of a given ``emissionprob``: 0, 1, 2 and so on, or else those seen, in order."""
    candidates: list[Any] = [np.arange(n_columns), seen] if symbols is None else [symbols]
    for candidate in candidates:
        if len(candidate) == n_columns and np.isin(seen, candidate).all():
            return tuple(map(float, candidate))
    raise ValueError(
        f"The given emissionprob has {n_columns} columns, which do not match the {len(seen)} "
        f"symbols in X, from {seen[0]:g} to {seen[-1]:g}."
    )


def _with_given(run: Run, settings: Settings, given: Mapping[str, Floats]) -> Run:
    if not given:
        return run
    models = Models(settings, run.chain, run.emission, np.empty(1, object), np.zeros(1, bool))
    parameters = {name: own for name, own in models.parameters().items() if name != "symbols"}
    if unknown := sorted(given.keys() - parameters.keys()):
        raise ValueError(f"init has {unknown}, but this model's parameters are {list(parameters)}.")
    models = models.with_parameters(parameters | dict(given))
    return replace(run, chain=models.chain, emission=models.emission)


def _from_known_states(run: Run, settings: Settings) -> Run:
    """Estimate each state from its known frames. One without any takes a cluster of the rest."""
    layout, n_states = run.layout, settings.n_states
    known: Any = layout.known_states
    members = one_hot(known, n_states)
    if not (is_seen := members[0].sum(axis=1) > 0).all():
        clusters = one_hot(run.emission.log_density(run.encoded).argmax(axis=1), n_states)
        _, order = linear_sum_assignment(members[0] @ clusters[0].T, maximize=True)
        members[:, ~is_seen] = (clusters[:, order] * (known[:, None] < 0))[:, ~is_seen]
        if settings.n_mix == 1:
            clusters *= layout.weights[:, None]
            run = replace(run, emission=run.emission.updated(run.encoded, clusters[:, order]))
    emission = run.emission.updated(run.encoded, members * layout.weights[:, None])
    # An unknown state counts as one more, whose moves are then left out.
    moves = layout.count_moves(known % (n_states + 1), n_states + 1)[:, None, :-1, :-1]
    chain = settings.topology.estimate(0 * run.chain.startprob, moves)
    return replace(run, chain=chain, emission=emission)


def _check_possible(run: Run) -> None:
    layout: Layout = run.layout
    table = layout.exclude_other_states(np.zeros((1, *run.chain.joint_shape, layout.present.size)))
    with np.errstate(all="ignore"):
        log_likelihood = layout.forward_backward(run.chain, table).log_likelihood
    if not np.isfinite(log_likelihood).all():
        raise ValueError(
            "The known states in y start or move in a way that the topology, or a zero in the "
            "given startprob or transmat, forbids."
        )
