"""The one loop over time, which forward, backward and Viterbi all run."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import isqrt

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import log
from skseqbio.hmm.steps import Step

# Chunks do n_states times the arithmetic in far fewer Python steps. That pays while a step is so
# small that its cost is all overhead.
_CHUNK_BELOW_ELEMENTS = 1500
_CHUNK_FROM_FRAMES = 48
# NumPy pays for each run along the last axis, so a short one is worth a transposed copy.
_NARROW_LANES = 16
_TRANSPOSE_FROM_FRAMES, _TRANSPOSE_FROM_MODELS = 8, 8


def sweep(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """Overwrite each frame's emissions with the message that includes that frame.

    Parameters
    ----------
    step : Step
    table : ndarray of shape (n_models, n_states, n_frames, n_lanes)
        Emissions, encoded by ``step``. The first frame is a message already.
    elapsed : int
        How many earlier frames were swept before.

    Returns
    -------
    ndarray of shape (n_models, n_lanes)
        The log-scale that was taken out of the last message.
    """
    with np.errstate(invalid="ignore"):
        if _suits_chunks(table):
            return sweep_in_chunks(step, table)
        if suits_models_last(step, table):
            return sweep_models_last(step, table, elapsed)
        return sweep_frame_by_frame(step, table, elapsed)


def sweep_frame_by_frame(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """`sweep` as the textbook has it."""
    log_scale = np.zeros_like(table[:, 0, 0])
    times, move, period = step.times, step.move, step.period
    previous = None
    for count, frame in enumerate(table.transpose(2, 0, 1, 3), start=elapsed + 1):
        if previous is not None:
            times(frame, move(previous), out=frame)
        if period and count % period == 0:
            log_scale += step.rescale(frame)
        previous = frame
    return log_scale


def sweep_models_last(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """`sweep` for many models with few lanes each, on a copy whose last axis is long."""
    n_models, _, _, n_lanes = table.shape
    with models_last(table) as frames:
        as_one_model = frames.swapaxes(0, 1)[None]
        log_scale = sweep_frame_by_frame(step.across_lanes(n_lanes), as_one_model, elapsed)
    return log_scale.reshape(n_lanes, n_models).T


@contextmanager
def models_last(table: Floats) -> Iterator[Floats]:
    """A copy of shape (n_frames, n_states, n_lanes * n_models), which is then written back."""
    transposed = table.transpose(2, 1, 3, 0).copy()
    yield transposed.reshape(*transposed.shape[:2], -1)
    table[...] = transposed.transpose(3, 1, 0, 2)


def sweep_in_chunks(step: Step, table: Floats) -> Floats:
    """`sweep` for few, long sequences: chunks of time become the batch.

    Each chunk's transfer matrix tells what arrives at the next chunk. All chunks can then be
    swept side by side, in about ``3 * sqrt(n_frames)`` Python steps altogether.
    """
    n_models, n_states, n_frames, n_lanes = table.shape
    length = isqrt(n_frames)
    n_chunks = n_frames // length
    body, tail = np.split(table, [n_chunks * length], axis=2)
    by_chunk = body.reshape(n_models, n_states, n_chunks, length, n_lanes).swapaxes(2, 3)
    chunks = np.array(by_chunk, order="C").reshape(n_models, n_states, length, -1)

    transfers = _log_transfers(step, chunks).reshape(n_models, n_states, n_states, n_chunks, -1)
    arriving = np.zeros((n_models, n_states, n_chunks, n_lanes))
    for chunk in range(n_chunks - 1):
        paths = transfers[:, :, :, chunk] + arriving[:, None, :, chunk]
        arriving[:, :, chunk + 1] = step.total(paths, axis=2)
    arriving = arriving.reshape(n_models, n_states, -1)

    log_scale = step.encode(arriving)
    step.times(chunks[:, :, 0], arriving, out=chunks[:, :, 0])
    log_scale += sweep_frame_by_frame(step, chunks)
    by_chunk[...] = chunks.reshape(by_chunk.shape)
    log_scale = log_scale[:, -n_lanes:] + step.rescale(body[:, :, -1])
    if tail.size:
        step.times(tail[:, :, 0], step.move(body[:, :, -1]), out=tail[:, :, 0])
        log_scale += sweep(step, tail) + step.rescale(tail[:, :, -1])
    return log_scale


def suits_models_last(step: Step, table: Floats) -> bool:
    """Whether a table has so many models, and so few lanes, that it pays to transpose it."""
    n_models, n_states, n_frames, n_lanes = table.shape
    is_narrow = n_lanes < min(n_models, _NARROW_LANES) and n_frames >= _TRANSPOSE_FROM_FRAMES
    is_narrow &= n_models >= _TRANSPOSE_FROM_MODELS
    can_transpose = step.n_layers == 1 and n_states <= step.most_states_across_lanes
    return is_narrow and can_transpose and not _suits_chunks(table)


def _suits_chunks(table: Floats) -> bool:
    n_models, n_states, n_frames, n_lanes = table.shape
    is_thin = n_models * n_lanes * n_states**2 < _CHUNK_BELOW_ELEMENTS
    return is_thin and n_frames >= _CHUNK_FROM_FRAMES


def _log_transfers(step: Step, chunks: Floats) -> Floats:
    """Log-probability of a chunk and the next state (axis 1), given its first state (axis 2)."""
    n_models, n_states, length, n_lanes = chunks.shape
    identity = np.eye(n_states) if step.one else log(np.eye(n_states))
    shape = (n_models, n_states, n_states, n_lanes)
    messages = np.array(np.broadcast_to(identity[:, :, None], shape), order="C")
    log_scale = np.zeros((n_models, n_states * n_lanes))
    for frame in range(length):
        step.times(messages, chunks[:, :, frame, None], out=messages)
        moved = step.move(messages.reshape(n_models, n_states, -1))
        if step.period and frame % step.period == 0:
            log_scale += step.rescale(moved)
        messages = moved.reshape(shape)
    return step.decode(messages) + log_scale.reshape(n_models, 1, n_states, n_lanes)
