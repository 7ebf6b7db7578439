"""Read many sources into one data set, and account for what is left out."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import Bunch
from tqdm.auto import tqdm

from skseqbio._errors import SkippedDataWarning, UnreadableFileError
from skseqbio.datasets._folders import Source, some
from skseqbio.hmm.workers import results_as


@dataclass
class Reading:
    """What one source gave: samples, and reasons for leaving things out, both by name."""

    samples: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    #: The recording that a sample shares with others, if it does.
    groups: dict[str, str] = field(default_factory=dict)


Reader = Callable[[Source], Reading]


def read_all(
    read: Reader,
    sources: list[Source],
    labels: list[str],
    skipped: Mapping[str, str],
    *,
    skip_unreadable: bool,
    n_jobs: int | None,
    verbose: bool,
) -> Bunch:
    """Read each source, and warn once of all that is left out, ``skipped`` included."""
    readings = Parallel(n_jobs=n_jobs, return_as=results_as())(
        delayed(_read_one)(read, source, skip_unreadable) for source in sources
    )
    data, target, names, groups, left_out = [], [], [], [], dict(skipped)
    with tqdm(readings, "Reading", len(sources), leave=False, disable=not verbose) as progress:
        for reading, label in zip(progress, labels, strict=True):
            data += list(reading.samples.values())
            names += list(reading.samples)
            groups += [reading.groups.get(name, name) for name in reading.samples]
            target += [label] * len(reading.samples)
            left_out |= reading.skipped
    if not data:
        raise ValueError(f"Nothing is left to use. {summarize(left_out)}")
    if left_out:
        warnings.warn(summarize(left_out), SkippedDataWarning, stacklevel=3)
    listed = {"target": np.array(target), "names": np.array(names), "groups": np.array(groups)}
    return Bunch(data=data, **listed, skipped=left_out)


def summarize(skipped: Mapping[str, str]) -> str:
    """One line on what was left out, grouped by reason."""
    by_reason = defaultdict(list)
    for name, reason in skipped.items():
        by_reason[reason].append(name)
    groups = [f"{some(names)} ({reason})" for reason, names in by_reason.items()]
    return f"Left out {len(skipped)}: {some(groups, limit=5)}."


def _read_one(read: Reader, source: Source, skip_unreadable: bool) -> Reading:
    if source.skip_reason:
        return Reading(skipped={source.name: source.skip_reason})
    try:
        return read(source)
    except UnreadableFileError as error:
        if not skip_unreadable:
            raise
        return Reading(skipped={source.name: error.reason})
