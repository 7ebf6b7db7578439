"""Training one block of subjects side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Floats, Ints
from skseqbio.hmm import variational
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions import Additive, Emission, family_of
from skseqbio.hmm.models import Models
from skseqbio.hmm.recursions import Smoothed
from skseqbio.hmm.segmentation import one_hot
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Stack


@dataclass(frozen=True, eq=False)
class _Run(Stack):
    """The models that are still in training, with their data."""

    rows: Ints
    chain: Chain
    emission: Emission
    encoded: NDArray[Any]
    layout: Layout
    #: Variational training resumes from these, or its bound could fall.
    marginals: Floats | None


def train_block(subjects: Sequence[Subject], settings: Settings, shared: Any) -> Models:
    """Fit one model to each subject, keeping the best of ``settings.n_init`` starts."""
    frames, layout = pack(subjects)
    tries = []
    for attempt in range(settings.n_init):
        rng = np.random.default_rng([settings.seed, attempt])
        tries.append(_converge(_start(frames, layout, settings, shared, rng), settings))
    # Starts that reach the same optimum differ by rounding, which must not choose among them.
    slack = 1e-9 * layout.weights.sum(axis=1) * np.arange(settings.n_init)[:, None]
    best = np.argmax([[history[-1] for history in models.history] for models in tries] - slack, 0)
    return tries[0].join(tries[1:]).take(best * len(subjects) + np.arange(len(subjects)))


def _start(
    frames: Floats, layout: Layout, settings: Settings, shared: Any, rng: np.random.Generator
) -> _Run:
    emission, states = family_of(settings).start(frames, layout, settings, shared, rng)
    by_layer = states.swapaxes(0, 1)
    moves = np.stack([layout.count_moves(path, settings.n_states) for path in by_layer], axis=1)
    chain = settings.topology.estimate(np.zeros(moves.shape[:3]), moves)
    marginals = None
    if settings.variational:
        marginals = np.stack([one_hot(path, settings.n_states) for path in by_layer], axis=1)
    encoded = emission.encode(frames, layout.present)
    return _Run(np.arange(len(frames)), chain, emission, encoded, layout, marginals)


def _converge(run: _Run, settings: Settings) -> Models:
    """Iterate; a model leaves the block once its objective gains less than ``tol`` a frame."""
    improve = _follow_best_path if run.emission.follows_best_path else _follow_posteriors
    improve = _follow_approximation if settings.variational else improve
    n_models = len(run.rows)
    least_gain = settings.tol * run.layout.weights.sum(axis=1)
    histories: list[list[float]] = [[] for _ in range(n_models)]
    previous = np.full(n_models, -np.inf)
    finished = []
    for _ in range(settings.max_iter):
        smoothed, improved = improve(run)
        objective = (smoothed.log_likelihood * run.layout.lane_weights).sum(axis=1)
        objective += settings.topology.log_prior(run.chain) + run.emission.log_prior()
        for row, value in zip(run.rows.tolist(), objective.tolist(), strict=True):
            histories[row].append(value)
        done = (objective - previous[run.rows] < least_gain[run.rows]) & (settings.tol > 0)
        previous[run.rows] = objective

        chain = settings.topology.estimate(smoothed.start_counts, smoothed.move_counts)
        improved = replace(improved, chain=chain)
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
        np.fromiter(map(np.array, histories), dtype=object),
        ~np.isin(np.arange(n_models), run.rows),
    )


def _follow_posteriors(run: _Run) -> tuple[Smoothed, _Run]:
    table = run.emission.log_density(run.encoded)
    smoothed = run.layout.forward_backward(run.chain, table)
    return smoothed, replace(run, emission=run.emission.updated(run.encoded, table))


def _follow_best_path(run: _Run) -> tuple[Smoothed, _Run]:
    """The chain is re-estimated by EM; the emissions move to the frames that Viterbi gives them."""
    table = run.emission.log_density(run.encoded)
    smoothed = run.layout.forward_backward(run.chain, table.copy())
    members = one_hot(run.layout.viterbi(run.chain, table), table.shape[1])
    emission = run.emission.updated(run.encoded, members * run.layout.weights[:, None])
    return smoothed, replace(run, emission=emission)


def _follow_approximation(run: _Run) -> tuple[Smoothed, _Run]:
    emission, earlier = cast(Additive, run.emission), cast(Floats, run.marginals)
    smoothed, marginals, _ = variational.refine(
        run.chain, emission, run.encoded, run.layout, earlier
    )
    emission = variational.reestimate(emission, run.encoded, run.layout, marginals)
    return smoothed, replace(run, emission=emission, marginals=marginals)
