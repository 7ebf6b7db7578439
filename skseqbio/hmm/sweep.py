"""The loop over time that the forward, backward and Viterbi recursions share.

With few, long sequences, a Python iteration for every frame would take most of the time. Such a
sequence is cut into *pieces*, which run side by side like separate sequences. Each piece needs the
message with which the previous piece ends, and there are two ways to find it:

- Most chains forget their past within a few dozen frames. The message is guessed from those frames
  alone, and the piece is run again if the previous one turns out to end differently.
- For any chain, each piece can first be run from every state. That gives its *transfer matrix*,
  which maps the message at its start to the message at its end.

Either way, the result is that of the plain loop, up to rounding.
"""

from math import isqrt
from typing import Any

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.logspace import log
from skseqbio.hmm.steps import MaxStep, Step

#: Pieces pay for a table with at most this many values per frame and at least this many frames.
_MAX_VALUES_PER_FRAME, _MIN_FRAMES = 128, 128
#: Once a step works on this many values, more pieces no longer save time.
_VALUES_PER_STEP = 5000
_MIN_PIECE_LENGTH = 16
#: The frames from which a message is guessed. More cost time, and fewer mean more wrong guesses.
_WARM_UP_FRAMES = 24
#: Transfer matrices cost one more run per state, so with this few states guessing does not pay.
#: It pays sooner for best paths, which merge before sums over paths agree to the last digit.
_FEW_STATES_FOR_SUM, _FEW_STATES_FOR_MAX = 3, 2
#: A guess is right if its logarithm is off by less than this rounding error, by bytes of a float.
_TOLERANCE = {8: 1e-11, 4: 1e-5}
#: Transfer matrices are multiplied in pairs while a product has at most this many terms.
_MAX_PRODUCT_TERMS = 256


@np.errstate(invalid="ignore")
def sweep(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """Overwrite each frame's emissions with the message that includes that frame.

    Parameters
    ----------
    step : Step
    table : ndarray of shape (n_models, n_states, n_frames, n_sequences)
        Emissions, converted by ``step.from_log``. The first frame is a message already.
    elapsed : int
        The number of frames before this table, which determines when rescaling is due.

    Returns
    -------
    log_scale : ndarray of shape (n_models, n_sequences)
        The log of the factor that was divided out of the last message.
    """
    if not suits_pieces(table):
        return sweep_frame_by_frame(step, table, elapsed)
    # A small buffer stops NumPy from copying broadcast rows. Leaving errstate restores the size.
    np.setbufsize(256)
    return sweep_in_pieces(step, table)


def sweep_frame_by_frame(step: Step, table: Floats, elapsed: int = 0) -> Floats:
    """`sweep` as the plain textbook loop."""
    log_scale = np.zeros_like(table[:, 0, 0])
    times, move, rescale_every = step.times, step.move, step.rescale_every
    previous = None
    for count, frame in enumerate(table.transpose(2, 0, 1, 3), start=elapsed + 1):
        if previous is not None:
            times(frame, move(previous), out=frame)
        if rescale_every and count % rescale_every == 0:
            log_scale += step.rescale(frame)
        previous = frame
    return log_scale


def suits_pieces(table: Floats) -> bool:
    n_models, n_states, n_frames, n_sequences = table.shape
    return n_models * n_sequences * n_states <= _MAX_VALUES_PER_FRAME and n_frames >= _MIN_FRAMES


def piece_length(table: Floats) -> int:
    return max(table.size // _VALUES_PER_STEP, isqrt(table.shape[2]) // 4, _MIN_PIECE_LENGTH)


def cut(table: Any, length: int) -> tuple[Any, Any]:
    """View (..., n_frames, n_sequences) as (..., length, n_pieces, n_sequences) and a tail."""
    *leading, n_frames, n_sequences = table.shape
    end = n_frames - n_frames % length
    body = table[..., :end, :].reshape(*leading, -1, length, n_sequences)
    return body.swapaxes(-2, -3), table[..., end:, :]


def sweep_in_pieces(step: Step, table: Floats) -> Floats:
    """`sweep` for a table that is at least two pieces long."""
    n_models, _, _, n_sequences = table.shape
    body, tail = cut(table, piece_length(table))
    messages, log_scales = _by_guessing(step, body) or _by_transfer_matrices(step, body)

    # Each piece started from a message whose maximum was scaled to one. Restore those factors.
    log_scales = log_scales.reshape(n_models, -1, n_sequences)
    peaks = step.to_log(step.move(messages[:, :, -1]).max(axis=1)).reshape(log_scales.shape)
    log_scales[:, 1:] += peaks[:, :-1]
    if step.rescale_every:
        body[...] = messages.reshape(body.shape)
        log_scale = log_scales.sum(axis=1) + step.rescale(body[:, :, -1, -1])
    else:
        np.add(messages.reshape(body.shape), log_scales.cumsum(axis=1)[:, None, None], out=body)
        log_scale = np.zeros((n_models, n_sequences))
    if tail.size:
        step.times(tail[:, :, 0], step.move(body[:, :, -1, -1]), out=tail[:, :, 0])
        log_scale += sweep_frame_by_frame(step, tail) + step.rescale(tail[:, :, -1])
    return log_scale


def _by_guessing(step: Step, body: Floats) -> tuple[Floats, Floats] | None:
    """All messages and each piece's log-scale, or None if transfer matrices would be quicker."""
    _, n_states, _, _, n_sequences = body.shape
    if n_states <= (_FEW_STATES_FOR_MAX if isinstance(step, MaxStep) else _FEW_STATES_FOR_SUM):
        return None
    sources, targets = np.nonzero(step.transmat.any(axis=(0, 1)))
    if (sources <= targets).all() or (sources >= targets).all():
        return None  # A chain that moves in one direction never forgets its past.

    pieces = body.copy().reshape(*body.shape[:3], -1)
    guesses = np.zeros_like(pieces[:, :, 0])
    warm_up = pieces[:, :, -_WARM_UP_FRAMES:, :-n_sequences]
    uniform = np.full_like(warm_up[:, :, 0], step.one)
    guesses[:, :, n_sequences:] = _subtract_max(_last_message(step, uniform, warm_up))
    log_scales = _sweep_from(step, guesses, pieces)
    for _ in range(n_states // 2 + 1):
        ends = _subtract_max(step.to_log(step.move(pieces[:, :, -1, :-n_sequences])))
        # Two minus infinities differ by NaN, and so count as equal.
        differs = abs(ends - guesses[:, :, n_sequences:]) > _TOLERANCE[ends.itemsize]
        wrong = np.flatnonzero(differs.any(axis=(0, 1))) + n_sequences
        if not len(wrong):
            return pieces, log_scales
        guesses[:, :, wrong] = ends[:, :, wrong - n_sequences]
        again = np.ascontiguousarray(body[:, :, :, wrong // n_sequences, wrong % n_sequences])
        log_scales[:, wrong] = _sweep_from(step, guesses[:, :, wrong], again)
        pieces[..., wrong] = again
    return None


def _by_transfer_matrices(step: Step, body: Floats) -> tuple[Floats, Floats]:
    """All messages and each piece's log-scale, for any chain."""
    n_models, n_states, _, _, n_sequences = body.shape
    pieces = body.copy().reshape(*body.shape[:3], -1)
    earlier = pieces[:, :, :, None, :-n_sequences]
    identity = np.eye(n_states, dtype=body.dtype)[None, :, :, None]
    starts = np.tile(identity if step.one else log(identity), (n_models, 1, 1, earlier.shape[4]))
    transfers = _last_message(step, starts, earlier).reshape(*starts.shape[:3], -1, n_sequences)
    arriving = _apply_transfers(step, transfers).reshape(n_models, n_states, -1)
    return pieces, _sweep_from(step, _subtract_max(arriving), pieces)


def _last_message(step: Step, messages: Floats, emissions: Floats) -> Floats:
    """The log-message that arrives after these emissions, which are left as they are."""
    shape, columns = messages.shape, (*messages.shape[:2], -1)
    log_scale: Any = 0.0
    for count, frame in enumerate(np.moveaxis(emissions, 2, 0), start=1):
        moved = step.move(step.times(messages, frame, out=messages).reshape(columns))
        if step.rescale_every and count % step.rescale_every == 0:
            log_scale = log_scale + step.rescale(moved)[:, None]
        messages = moved.reshape(shape)
    return (step.to_log(moved) + log_scale).reshape(shape)


def _sweep_from(step: Step, log_arriving: Floats, pieces: Floats) -> Floats:
    """`sweep_frame_by_frame`, given the log-message that arrives at each piece's first frame."""
    arriving = log_arriving.copy()
    step.from_log(arriving)
    step.times(pieces[:, :, 0], arriving, out=pieces[:, :, 0])
    return sweep_frame_by_frame(step, pieces)


def _apply_transfers(step: Step, transfers: Floats) -> Floats:
    """A log-message of zeros, followed by the message after each transfer matrix in turn.

    While it is quicker than a loop, this is a parallel prefix scan: neighbouring matrices are
    multiplied in pairs, which halves their number.
    """
    n_models, n_states, _, n_transfers, n_sequences = transfers.shape
    messages = np.zeros((n_models, n_states, n_transfers + 1, n_sequences))
    if n_transfers < 4 or n_models * n_sequences * n_states**3 > _MAX_PRODUCT_TERMS:
        for index in range(n_transfers):
            paths = transfers[:, :, :, index] + messages[:, None, :, index]
            messages[:, :, index + 1] = _subtract_max(step.total(paths, axis=2))
        return messages
    earlier, later = transfers[:, :, :, 0::2], transfers[:, :, :, 1::2]
    pairs = step.total(later[:, :, :, None] + earlier[:, None, :, :, : later.shape[3]], axis=2)
    messages[:, :, 0::2] = _apply_transfers(step, _subtract_max(pairs, axis=(1, 2)))
    messages[:, :, 1::2] = step.total(earlier + messages[:, None, :, :-1:2], axis=2)
    return messages


def _subtract_max(log_values: Floats, axis: int | tuple[int, int] = 1) -> Floats:
    # The initial value keeps a message that is impossible everywhere from turning into NaN.
    return log_values - log_values.max(axis, keepdims=True, initial=np.finfo(log_values.dtype).min)
