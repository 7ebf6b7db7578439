"""Training one block of subjects side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skseqbio._types import Floats, Ints
from skseqbio.hmm.batch import Layout, Subject, pack
from skseqbio.hmm.chain import Chain
from skseqbio.hmm.emissions import Emission, family_of
from skseqbio.hmm.inference import inference_of
from skseqbio.hmm.models import Models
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
    memory: Floats | None  #: What the inference resumes from.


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
    memory = inference_of(settings).first_memory(states)
    encoded = emission.encode(frames, layout.present)
    return _Run(np.arange(len(frames)), chain, emission, encoded, layout, memory)


def _converge(run: _Run, settings: Settings) -> Models:
    """Iterate; a model leaves the block once its objective gains less than ``tol`` a frame."""
    improve = inference_of(settings).improve
    n_models = len(run.rows)
    least_gain = settings.tol * run.layout.weights.sum(axis=1)
    histories: list[list[float]] = [[] for _ in range(n_models)]
    previous = np.full(n_models, -np.inf)
    finished = []
    for _ in range(settings.max_iter):
        smoothed, emission, memory = improve(
            run.chain, run.emission, run.encoded, run.layout, run.memory
        )
        objective = (smoothed.log_likelihood * run.layout.sequence_weights).sum(axis=1)
        objective += settings.topology.log_prior(run.chain) + run.emission.log_prior()
        for row, value in zip(run.rows.tolist(), objective.tolist(), strict=True):
            histories[row].append(value)
        done = (objective - previous[run.rows] < least_gain[run.rows]) & (settings.tol > 0)
        previous[run.rows] = objective

        chain = settings.topology.estimate(smoothed.start_counts, smoothed.move_counts)
        improved = replace(run, chain=chain, emission=emission, memory=memory)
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
