"""Check labels, and decide when two spellings name the same person."""

import math
from typing import Any
from unicodedata import normalize

import numpy as np

Label = str | int | float

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))


def as_label(label: Any) -> Label:
    """Check a label, and return it as a plain string or number."""
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, Label) or (isinstance(label, float) and not math.isfinite(label)):
        raise ValueError(f"A label must be text or a finite number, but one is {label!r}.")
    return label


def as_labels(y: Any, n_samples: int, what: str = "label") -> list[Label]:
    """One label for each sample. A single label stands for all."""
    labels = np.asarray(y, dtype=object)
    if labels.shape not in ((), (n_samples,)):
        raise ValueError(
            f"X holds {n_samples} samples, but the {what}s have shape {labels.shape}. "
            f"Give one {what} for each sample, or one for all. For a single sample, pass [sample]."
        )
    return [as_label(label) for label in np.broadcast_to(labels, n_samples)]


def canonical(label: Any) -> Any:
    """Give one form to names that differ only in spaces or in how an accent is encoded."""
    if not isinstance(label, str):
        return label
    return " ".join(normalize("NFC", label.translate(_INVISIBLE)).split())
