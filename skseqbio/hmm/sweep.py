"""The recursion over time, which forward, backward and Viterbi all run."""

import numpy as np

from skseqbio._types import Floats
from skseqbio.hmm.pieces import sweep_in_pieces
from skseqbio.hmm.steps import Step, sweep_frame_by_frame

# Pieces pay while a frame has at most so many numbers, in a table of at least so many frames.
_THIN_ELEMENTS, _LONG_FRAMES = 128, 128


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
        if suits_pieces(table):
            # NumPy would copy broadcast rows into its buffer. The errstate restores the size.
            np.setbufsize(256)
            return sweep_in_pieces(step, table)
        return sweep_frame_by_frame(step, table, elapsed)


def suits_pieces(table: Floats) -> bool:
    """Whether a table is long, and so thin that Python's steps would take most of the time."""
    n_models, n_states, n_frames, n_sequences = table.shape
    return n_models * n_sequences * n_states <= _THIN_ELEMENTS and n_frames >= _LONG_FRAMES
