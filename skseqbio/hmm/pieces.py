"""Recursions over few, long sequences, with pieces of time as the batch.

A Python step for every frame would take most of the time. So a sequence is cut into pieces, which
run side by side. Each needs the message that the piece before it ends with. Most chains forget
their past within a few dozen frames, so that message is first guessed from the preceding frames
alone. The guess is then checked against how that piece really ended, and the piece is run again if
they differ. For a chain that does not forget, the messages come from each piece's transfer matrix.
Either way the result is that of the plain recursion, to rounding.
"""

from math import isqrt
from typing import Any

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import log
from skseqbio.hmm.steps import MaxStep, Step, sweep_frame_by_frame

#: The numbers that one step works on, above which more pieces no longer save time.
_STEP_ELEMENTS = 5000
_SHORTEST_PIECE = 16
#: Joining two transfers pays while it takes at most so many terms.
_MOST_JOINED = 256
#: The frames from which a message is guessed.
_WARM_UP = 24
#: Transfers cost one more run for each state, so with few states guessing does not pay. The second
#: number is for best paths, which merge sooner than sums over paths agree to the last digit.
_MOST_STATES_FOR_TRANSFERS = (3, 2)
#: Logarithms of messages agree if they differ by less than this, which is their rounding error.
_TOLERANCE_BY_BYTES = {8: 1e-11, 4: 1e-5}


def piece_length(shape: tuple[int, ...]) -> int:
    """The length of the pieces for a table of this shape."""
    n_models, n_states, n_frames, n_sequences = shape
    to_fill_a_step = n_frames * n_models * n_states * n_sequences // _STEP_ELEMENTS
    return max(to_fill_a_step, isqrt(n_frames) // 4, _SHORTEST_PIECE)


def cut(table: Any, length: int) -> tuple[Any, Any]:
    """A view (..., length, n_pieces, n_sequences) of (..., n_frames, n_sequences), and the rest."""
    *leading, n_frames, n_sequences = table.shape
    end = n_frames - n_frames % length
    body = table[..., :end, :].reshape(*leading, -1, length, n_sequences)
    return body.swapaxes(-2, -3), table[..., end:, :]


def sweep_in_pieces(step: Step, table: Floats) -> Floats:
    """`skseqbio.hmm.sweep.sweep`, for a table that has at least two pieces."""
    n_models, n_states, _, n_sequences = table.shape
    body, tail = cut(table, piece_length(table.shape))
    found = None
    if n_states > _MOST_STATES_FOR_TRANSFERS[isinstance(step, MaxStep)] and step.can_forget:
        found = _by_forgetting(step, body)
    messages, log_scales = found or _by_transfers(step, body)

    # Each piece started from a message whose peak is one. Add up what that has left out.
    log_scales = log_scales.reshape(n_models, -1, n_sequences)
    peaks = step.decode(step.move(messages[:, :, -1]).max(axis=1)).reshape(log_scales.shape)
    log_scales[:, 1:] += peaks[:, :-1]
    if step.period:
        body[...] = messages.reshape(body.shape)
        log_scale = log_scales.sum(axis=1) + step.rescale(body[:, :, -1, -1])
    else:
        np.add(messages.reshape(body.shape), log_scales.cumsum(axis=1)[:, None, None], out=body)
        log_scale = np.zeros((n_models, n_sequences))
    if tail.size:
        step.times(tail[:, :, 0], step.move(body[:, :, -1, -1]), out=tail[:, :, 0])
        log_scale += sweep_frame_by_frame(step, tail) + step.rescale(tail[:, :, -1])
    return log_scale


def _by_forgetting(step: Step, body: Floats) -> tuple[Floats, Floats] | None:
    """All messages and each piece's log-scale, or None once transfers would be quicker."""
    n_states, n_sequences = body.shape[1], body.shape[4]
    pieces = _side_by_side(body)
    guesses = np.zeros_like(pieces[:, :, 0])
    earlier = pieces[:, :, -_WARM_UP:, :-n_sequences]
    flat = np.full_like(earlier[:, :, 0], step.one)
    guesses[:, :, n_sequences:] = _less_peak(_pass_through(step, flat, earlier))
    log_scales = _run(step, pieces, guesses)
    for _ in range(n_states // 2 + 1):
        ends = _less_peak(step.decode(step.move(pieces[:, :, -1, :-n_sequences])))
        wrong = np.flatnonzero(_differ(ends, guesses[:, :, n_sequences:])) + n_sequences
        if not len(wrong):
            return pieces, log_scales
        guesses[:, :, wrong] = ends[:, :, wrong - n_sequences]
        again = np.ascontiguousarray(body[:, :, :, wrong // n_sequences, wrong % n_sequences])
        log_scales[:, wrong] = _run(step, again, guesses[:, :, wrong])
        pieces[..., wrong] = again
    return None


def _by_transfers(step: Step, body: Floats) -> tuple[Floats, Floats]:
    """The same for any chain: each piece is first run from every state."""
    n_models, n_states, _, _, n_sequences = body.shape
    pieces = _side_by_side(body)
    earlier = pieces[:, :, :, None, :-n_sequences]
    identity = np.eye(n_states, dtype=body.dtype)[None, :, :, None]
    starts = np.tile(identity if step.one else log(identity), (n_models, 1, 1, earlier.shape[4]))
    transfers = _pass_through(step, starts, earlier).reshape(*starts.shape[:3], -1, n_sequences)
    arriving = _chained(step, np.zeros_like(body[:, :, 0, :1]), transfers)
    return pieces, _run(step, pieces, _less_peak(arriving.reshape(n_models, n_states, -1)))


def _side_by_side(body: Floats) -> Floats:
    """A copy whose last axis runs over the pieces and, within each, over the sequences."""
    return body.copy().reshape(*body.shape[:3], -1)


def _pass_through(step: Step, messages: Floats, emissions: Floats) -> Floats:
    """The log-messages that arrive after some frames, for which no messages are kept."""
    shape, columns = messages.shape, (*messages.shape[:2], -1)
    log_scale: Any = 0.0
    for count, frame in enumerate(np.moveaxis(emissions, 2, 0), start=1):
        moved = step.move(step.times(messages, frame, out=messages).reshape(columns))
        if step.period and count % step.period == 0:
            log_scale = log_scale + step.rescale(moved)[:, None]
        messages = moved.reshape(shape)
    return (step.decode(moved) + log_scale).reshape(shape)


def _run(step: Step, pieces: Floats, log_arriving: Floats) -> Floats:
    """Sweep pieces in place, and return the log-scale that was taken out of each."""
    arriving = log_arriving.copy()
    step.encode(arriving)
    step.times(pieces[:, :, 0], arriving, out=pieces[:, :, 0])
    return sweep_frame_by_frame(step, pieces)


def _chained(step: Step, first: Floats, transfers: Floats) -> Floats:
    """A log-message, followed by what each transfer in turn makes of it.

    Shapes are (n_models, n_states, n_messages, n_sequences), with one more axis of states for the
    transfers. Neighbouring transfers are joined in pairs while that is quicker than a loop.
    """
    n_models, n_states, _, n_transfers, n_sequences = transfers.shape
    messages = np.empty((n_models, n_states, n_transfers + 1, n_sequences))
    if n_transfers < 4 or n_models * n_sequences * n_states**3 > _MOST_JOINED:
        messages[:, :, :1] = first
        for index in range(n_transfers):
            paths = transfers[:, :, :, index] + messages[:, None, :, index]
            messages[:, :, index + 1] = _less_peak(step.total(paths, axis=2))
        return messages
    earlier, later = transfers[:, :, :, 0::2], transfers[:, :, :, 1::2]
    pairs = step.total(later[:, :, :, None] + earlier[:, None, :, :, : later.shape[3]], axis=2)
    pairs = _less_peak(pairs, axis=(1, 2))
    messages[:, :, 0::2] = _chained(step, first, pairs)
    messages[:, :, 1::2] = step.total(earlier + messages[:, None, :, :-1:2], axis=2)
    return messages


def _less_peak(log_values: Floats, axis: int | tuple[int, int] = 1) -> Floats:
    # The initial value keeps a message that is impossible everywhere from turning into NaN.
    return log_values - log_values.max(axis, keepdims=True, initial=np.finfo(log_values.dtype).min)


def _differ(first: Floats, second: Floats) -> Any:
    """For each piece. Two minus infinities have a difference of NaN, and agree."""
    return (abs(first - second) > _TOLERANCE_BY_BYTES[first.itemsize]).any(axis=(0, 1))
