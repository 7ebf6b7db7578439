"""The recursion over time, which forward, backward and Viterbi all run."""

from math import isqrt

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import log
from skseqbio.hmm.steps import Step

# Chunks do n_states times the arithmetic in far fewer Python steps. That pays while a step is so
# small that its cost is all overhead.
_CHUNK_BELOW_ELEMENTS = 1500
_CHUNK_FROM_FRAMES = 48


def sweep(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """Overwrite each frame's emissions with the message that includes that frame.

    Parameters
    ----------
    step : Step
    table : ndarray of shape (n_models, n_states, n_frames, n_sequences)
        Emissions, encoded by ``step``. The first frame is a message already.
    elapsed : int
        How many earlier frames were swept before.

    Returns
    -------
    ndarray of shape (n_models, n_sequences)
        The log-scale that was taken out of the last message.
    """
    with np.errstate(invalid="ignore"):
        if _suits_chunks(table):
            return sweep_in_chunks(step, table)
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


def sweep_in_chunks(step: Step, table: Floats) -> Floats:
    """`sweep` for few, long sequences: chunks of time become the batch.

    Each chunk's transfer matrix tells what arrives at the next chunk. All chunks can then be
    swept side by side, in about ``3 * sqrt(n_frames)`` Python steps altogether.
    """
    n_models, n_states, n_frames, n_sequences = table.shape
    length = isqrt(n_frames)
    n_chunks = n_frames // length
    body, tail = np.split(table, [n_chunks * length], axis=2)
    by_chunk = body.reshape(n_models, n_states, n_chunks, length, n_sequences).swapaxes(2, 3)
    chunks = np.array(by_chunk, order="C").reshape(n_models, n_states, length, -1)

    transfers = _log_transfers(step, chunks).reshape(n_models, n_states, n_states, n_chunks, -1)
    arriving = np.zeros((n_models, n_states, n_chunks, n_sequences))
    for chunk in range(n_chunks - 1):
        paths = transfers[:, :, :, chunk] + arriving[:, None, :, chunk]
        arriving[:, :, chunk + 1] = step.total(paths, axis=2)
    arriving = arriving.reshape(n_models, n_states, -1)

    log_scale = step.encode(arriving)
    step.times(chunks[:, :, 0], arriving, out=chunks[:, :, 0])
    log_scale += sweep_frame_by_frame(step, chunks)
    by_chunk[...] = chunks.reshape(by_chunk.shape)
    log_scale = log_scale[:, -n_sequences:] + step.rescale(body[:, :, -1])
    if tail.size:
        step.times(tail[:, :, 0], step.move(body[:, :, -1]), out=tail[:, :, 0])
        log_scale += sweep(step, tail) + step.rescale(tail[:, :, -1])
    return log_scale


def _suits_chunks(table: Floats) -> bool:
    n_models, n_states, n_frames, n_sequences = table.shape
    is_thin = n_models * n_sequences * n_states**2 < _CHUNK_BELOW_ELEMENTS
    return is_thin and n_frames >= _CHUNK_FROM_FRAMES


def _log_transfers(step: Step, chunks: Floats) -> Floats:
    """Log-probability of a chunk and the next state (axis 1), given its first state (axis 2)."""
    n_models, n_states, length, n_sequences = chunks.shape
    identity = np.eye(n_states) if step.one else log(np.eye(n_states))
    shape = (n_models, n_states, n_states, n_sequences)
    messages = np.array(np.broadcast_to(identity[:, :, None], shape), order="C")
    log_scale = np.zeros((n_models, n_states * n_sequences))
    for frame in range(length):
        step.times(messages, chunks[:, :, frame, None], out=messages)
        moved = step.move(messages.reshape(n_models, n_states, -1))
        if step.period and frame % step.period == 0:
            log_scale += step.rescale(moved)
        messages = moved.reshape(shape)
    return step.decode(messages) + log_scale.reshape(n_models, 1, n_states, n_sequences)
