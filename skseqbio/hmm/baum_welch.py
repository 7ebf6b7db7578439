"""Training one block of subjects side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions import Emission, family_of
from skseqbio.hmm.inference import Improved, inference_of
from skseqbio.hmm.models import Models
from skseqbio.hmm.segmentation import one_hot
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.stack import Stack

#: A sequence with this many frames per state may hold regimes: states that last long, and that no
#: single frame reveals. Looking for them costs about three iterations.
_FRAMES_PER_REGIME = 50


@dataclass(frozen=True, eq=False)
class Run(Stack):
    """The models that are still in training, with their data."""

    rows: Ints
    chain: Chain
    emission: Emission
    encoded: NDArray[Any]
    layout: Layout
    memory: Floats | None  #: What the inference resumes from.


#: Makes the models from which one attempt starts.
Start = Callable[[np.random.Generator], Run]


def train_block(subjects: Sequence[Subject], settings: Settings, shared: Any) -> Models:
    """Fit one model to each subject."""
    frames, layout = pack(subjects)
    return best_attempt(lambda rng: guess(frames, layout, settings, shared, rng), settings)


def best_attempt(start: Start, settings: Settings) -> Models:
    """Train from ``settings.n_init`` starts, and keep the best for each model."""
    tries = []
    for attempt in range(settings.n_init):
        run = start(np.random.default_rng([settings.seed, attempt]))
        tries.append(_converge(run, settings))
    if len(tries) == 1 or not settings.max_iter:
        return tries[0]
    # Starts that reach the same optimum differ by rounding, which must not choose among them.
    handicap = 1e-9 * run.layout.weights.sum(axis=1) * np.arange(settings.n_init)[:, None]
    best = np.argmax([[history[-1] for history in one.history] for one in tries] - handicap, 0)
    return tries[0].join(tries[1:]).take(best * len(best) + np.arange(len(best)))


def guess(
    frames: Floats, layout: Layout, settings: Settings, shared: Any, rng: np.random.Generator
) -> Run:
    """First models, from clusters of frames or, if those fit better, of stretches of frames.

    Where states differ too little for single frames to show them, clusters of frames give a chain
    without memory. That is a plateau of the likelihood, which EM leaves very slowly.
    """
    run = cluster(frames, layout, settings, shared, rng)
    is_long = layout.lengths.max(axis=1) >= _FRAMES_PER_REGIME * settings.n_states
    is_plain = settings.n_layers is None and settings.alignment in ("forward", "viterbi")
    if not is_long.any() or not is_plain or settings.topology.is_ordered or settings.n_states == 1:
        return run
    regimes = cluster(frames, layout, settings._replace(seeks_regimes=True), shared, rng)
    gains = _improve(regimes, settings)[1] - _improve(run, settings)[1]
    is_better = is_long & (gains > 1e-9 * layout.weights.sum(axis=1))
    chosen = run.rows + is_better * len(run.rows)
    return replace(
        run,
        chain=run.chain.join([regimes.chain]).take(chosen),
        emission=run.emission.join([regimes.emission]).take(chosen),
    )


def cluster(
    frames: Floats, layout: Layout, settings: Settings, shared: Any, rng: np.random.Generator
) -> Run:
    """First models, from one assignment of frames to states."""
    emission, states = family_of(settings).start(frames, layout, settings, shared, rng)
    by_layer = states.swapaxes(0, 1)
    moves = np.stack([layout.count_moves(path, settings.n_states) for path in by_layer], axis=1)
    chain = settings.topology.estimate(np.zeros(moves.shape[:3]), moves)
    memory = inference_of(settings).first_memory(states)
    encoded = emission.encode(frames, layout.present)
    if settings.seeks_regimes:  # They may differ in their variances alone.
        members = one_hot(states[:, 0], settings.n_states) * layout.weights[:, None]
        emission = emission.updated(encoded, members)
    return Run(np.arange(len(frames)), chain, emission, encoded, layout, memory)


def _improve(run: Run, settings: Settings) -> tuple[Improved, Floats]:
    """One iteration, and each model's objective before it."""
    improve = inference_of(settings).improve
    improved = improve(run.chain, run.emission, run.encoded, run.layout, run.memory)
    objective = (improved.smoothed.log_likelihood * run.layout.sequence_weights).sum(axis=1)
    objective += settings.prior_weight * settings.topology.log_prior(run.chain)
    return improved, objective + run.emission.log_prior()


def _converge(run: Run, settings: Settings) -> Models:
    """Iterate. A model leaves the block once it has converged."""
    n_models = len(run.rows)
    histories: list[list[float]] = [[] for _ in range(n_models)]
    recent = np.full((n_models, 3), np.nan)
    finished = []
    for _ in range(settings.max_iter):
        (smoothed, emission, memory), objective = _improve(run, settings)
        for row, value in zip(run.rows.tolist(), objective.tolist(), strict=True):
            histories[row].append(value)
        recent[run.rows] = np.column_stack([recent[run.rows, 1:], objective])
        done = _have_converged(recent[run.rows], run, settings)

        counts = smoothed.start_counts, smoothed.move_counts
        chain = settings.topology.estimate(*counts, settings.prior_weight)
        held = {name: getattr(run.chain, name) for name in vars(chain).keys() & settings.fixed}
        improved = replace(run, chain=replace(chain, **held), emission=emission, memory=memory)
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


def _have_converged(objectives: Floats, run: Run, settings: Settings) -> Bools:
    """Judge by each model's last three objectives, of which the first two may be NaN."""
    earlier_gain, gain = np.diff(objectives).T
    n_frames = (run.layout.lengths * run.layout.sequence_weights).sum(axis=1)
    if settings.tol is not None:
        return (gain < settings.tol * n_frames) & (settings.tol > 0)
    # EM's gains shrink by a constant ratio near an optimum, which tells their sum (Aitken's
    # extrapolation). On a plateau they are small too, but they hardly shrink, or they grow.
    # What is left matters only beside the gain that each parameter makes by chance.
    n_parameters = sum(settings.topology.n_parameters.values()) * (settings.n_layers or 1)
    n_parameters += sum(array[0].size for array in run.emission.parameters().values())
    is_close = gain * earlier_gain < settings.slack * n_parameters * (earlier_gain - gain)
    return is_close | (gain < 1e-10 * n_frames)
