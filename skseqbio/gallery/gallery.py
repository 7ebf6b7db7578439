"""The `Gallery`: enrol people, name probes and refuse strangers."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial, wraps
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from skseqbio._errors import SkippedDataWarning
from skseqbio._types import Bools, Floats, Samples
from skseqbio.classifiers import drift
from skseqbio.gallery import preprocessing, storage
from skseqbio.gallery.calibration import (
    Calibration,
    GalleryTooSmallError,
    calibrate,
    can_calibrate,
    check_enough_people,
)
from skseqbio.gallery.merging import ConflictError, Snapshot, merge, replace_without_loss
from skseqbio.gallery.people import (
    MIN_PEOPLE,
    Arrays,
    GalleryFileError,
    Label,
    Pair,
    People,
    as_input,
    as_labels,
)
from skseqbio.gallery.scorers import Scorer, fit_scorer
from skseqbio.gallery.serialisation import from_data, to_data

Method = TypeVar("Method", bound=Callable[..., Any])


class Match(NamedTuple):
    """An enrolled person, and a probe's score against them."""

    label: Label
    score: float


class Verdict(NamedTuple):
    """The answer to one claim. It is true only if the claim is accepted."""

    label: Label
    score: float
    accepted: bool

    def __bool__(self) -> bool:
        return self.accepted


class Verdicts(list[Verdict]):
    """A list that is true only if every claim is accepted, so ``if verify(...)`` is safe."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self)


class SamePersonWarning(UserWarning):
    """Two names seem to be one person, or a sample seems to be misfiled. See `Gallery.suspects`."""


def _locked(method: Method) -> Method:
    """Let only one thread at a time use a gallery."""

    @wraps(method)
    def locked(self: "Gallery", *args: Any, **kwargs: Any) -> Any:
        # The gallery checks the probes' ranges itself. The estimators would also warn about the
        # people who are held out for calibration.
        with self._lock, drift.silenced():
            return method(self, *args, **kwargs)

    return cast(Method, locked)


class Gallery:
    """Enrolled people, and a pipeline that names them and refuses strangers.

    A gallery stores each sample as it leaves the pipeline's leading stateless steps. It fits and
    calibrates only when an answer or a save needs it, and saves the fit with the samples. Methods
    that change the gallery return it. Threads may share a gallery; their calls take turns.

    While `threshold` is None, `identify`, `verify` and `accepts` raise `GalleryTooSmallError`.

    Parameters
    ----------
    pipeline : Pipeline or classifier
        The gallery uses an unfitted copy, in which each ``random_state`` that is not an int is 0.
        A pipeline that could not be saved is refused at once.
    false_accept_rate : float, default=0.05
        The fraction of strangers' probes that may be accepted.
    verbose : bool, default=False
        Show the progress of calibration.

    Examples
    --------
    >>> gallery = Gallery(make_gait_pipeline()).enroll(walks, names)  # doctest: +SKIP
    >>> gallery.identify(new_walks)  # doctest: +SKIP
    ['Zoë', None]
    """

    _false_accept_rate: float

    def __init__(
        self, pipeline: BaseEstimator, false_accept_rate: float = 0.05, *, verbose: bool = False
    ) -> None:
        self._specification = to_data(pipeline)
        self._n_jobs, self._verbose = _n_jobs_of(pipeline), verbose
        self._preprocessor = preprocessing.Preprocessor(self.pipeline)
        self._lock = threading.RLock()
        self.false_accept_rate = false_accept_rate
        # These objects are replaced rather than modified, so copies of the gallery can share them.
        self._people = People()
        self._scorer: Scorer | None = None
        self._ranges: drift.Ranges | None = None  # Measured whenever the scorer is fitted.
        self._calibration: Calibration | None = None
        # An outdated scorer or calibration is kept, because the next one may reuse parts of it.
        self._fitted_on: People | None = None
        self._calibrated_on: People | None = None
        # For each low sampling rate of probes: our people, and a gallery of them at that rate.
        self._low_rate_copies: dict[float, tuple[People, Gallery]] = {}
        self._snapshots: dict[Path, Snapshot] = {}
        self._reported: frozenset[Pair] = frozenset()

    @_locked
    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = vars(self) | {"_lock": None, "_low_rate_copies": {}}
        # An outdated fit may hold someone who has been removed.
        if self._fitted_on is not self._people:
            state |= {"_scorer": None, "_ranges": None, "_fitted_on": None}
        if self._calibrated_on is not self._people:
            state |= {"_calibration": None, "_calibrated_on": None}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.labels)} people, {sum(self.counts.values())} samples>"

    @property
    def pipeline(self) -> BaseEstimator:
        """An unfitted copy of the pipeline."""
        return from_data(self._specification, self._n_jobs)

    @property
    def labels(self) -> list[Label]:
        """The enrolled people, in sorted order."""
        return list(self._people.labels)

    @property
    def counts(self) -> dict[Label, int]:
        """Each person's number of samples."""
        people = self._people
        return {label: people.count(label) for label in people.labels}

    @property
    def n_background(self) -> int:
        """The number of people in the background."""
        return len(self._people.background)

    @property
    def columns(self) -> dict[str, list[str]]:
        """Each stream's column names, if its samples had any."""
        return dict(self._people.columns)

    @property
    def rate(self) -> float | None:
        """The sampling rate in frames per second, if a loader found it for the first samples."""
        return self._people.timing.rate

    @property
    def window(self) -> int | None:
        """The samples' length in frames, if the first ones came from `cut_windows`."""
        return self._people.timing.window

    @property
    @_locked
    def suspects(self) -> list[Pair]:
        """Pairs of names that seem to be one person, or to share a sample."""
        pairs, names = self._people.sharing_a_sample, self._people.names
        if can_calibrate(self._people):
            found = [(names[a], names[b]) for a, b in self._current_calibration().suspects]
            pairs += [(a, b) for a, b in found if a is not None and b is not None]
        places = {label: place for place, label in enumerate(self._people.labels)}
        ordered = {(a, b) if places[a] < places[b] else (b, a) for a, b in pairs}
        return sorted(ordered, key=lambda pair: (places[pair[0]], places[pair[1]]))

    @property
    def false_accept_rate(self) -> float:
        """The fraction of strangers' probes that may be accepted. Changing it needs no refit."""
        return self._false_accept_rate

    @false_accept_rate.setter
    @_locked
    def false_accept_rate(self, rate: float) -> None:
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise ValueError(f"false_accept_rate is {rate!r}, but must be between 0 and 1.")
        self._false_accept_rate = float(rate)

    @property
    def threshold(self) -> float | None:
        """The lowest score that is accepted. If it is None, `check_calibrated` says why."""
        try:
            return self.threshold_for(1)
        except GalleryTooSmallError:
            return None

    @_locked
    def threshold_for(self, n_faces: int) -> float:
        """The lowest score that `verify` accepts from a photograph with this many faces.

        Each face is another chance of a false accept, so each is tested at the rate
        ``false_accept_rate / n_faces``.

        Parameters
        ----------
        n_faces : int
            With 1, the result is `threshold`.
        """
        check_scalar(n_faces, "n_faces", Integral, min_val=1)
        check_enough_people(self._people, self.false_accept_rate)
        self._warn_once(self.suspects)
        return self._current_calibration().threshold(self._people, self.false_accept_rate, n_faces)

    @_locked
    def learn_background(self, X: Samples, y: ArrayLike) -> Self:
        """Learn from people who are not enrolled. They replace any earlier background.

        One enrolled person is then enough to refuse strangers, and enrolling someone does not
        change the scores of others. Background people are never given as an answer: the gallery
        stores the features of their samples, but not their names.

        Parameters
        ----------
        X : list of samples
            Samples of at least five people, recorded like the enrolled people and the probes.
        y : array-like of shape (n_samples,)
            The person in each sample.
        """
        labelled, people = self._preprocessor.enrolment(X, y, self._people)
        people = people.with_background(labelled)
        if not people.background:
            raise ValueError(f"A background needs {MIN_PEOPLE} people who are not enrolled.")
        self._people = people
        return self

    @_locked
    def enroll(self, X: Samples, y: ArrayLike, *, skip_known: bool = False) -> Self:
        """Add people, or more samples of known ones. On an error nothing is added.

        Parameters
        ----------
        X : list of samples
            In the form that the pipeline takes.
        y : array-like of shape (n_samples,), or one label for all
            Text or numbers.
        skip_known : bool, default=False
            Skip a sample that its person already has, as when a folder is enrolled again.
        """
        labelled, people = self._preprocessor.enrolment(X, y, self._people)
        people = people.with_samples(labelled, skip_known)
        if n_gone := self.n_background - len(people.background):
            message = f"Enrolled people cannot be in the background, which lost {n_gone} people."
            warnings.warn(message, SkippedDataWarning, stacklevel=3)
        self._warn_once(people.sharing_a_sample)
        self._people = people
        return self

    @_locked
    def remove(self, label: Label) -> Self:
        """Forget a person: their samples, their name, and all that was learned from them.

        Parameters
        ----------
        label : str or number
            An enrolled person.
        """
        self._people = self._people.without(self._people.ids_of(label))
        return self

    @_locked
    def rename(self, old: Label, new: Label) -> Self:
        """Give a person another name. If someone has that name, the two become one person.

        Parameters
        ----------
        old : str or number
            An enrolled person.
        new : str or number
        """
        self._people = self._people.renamed(old, new)
        return self

    @_locked
    def scores(self, X: Samples, *, groups: ArrayLike | None = None) -> Floats:
        """Score each probe against everyone: near 0 for a stranger, and up to about 1.

        Parameters
        ----------
        X : list of samples
            Probes.
        groups : array-like of shape (n_samples,), or one value for all, optional
            The samples of a group show the same person, like the walks of one video. They count as
            one probe, whose scores are their mean. Groups are ordered by their first samples.

        Returns
        -------
        ndarray of shape (n_probes, n_people)
            Columns follow `labels`. A photograph without a face scores ``-inf``.
        """
        people = self._people
        if not people.enrolled:
            raise ValueError("The gallery is empty. Enrol someone first.")
        X = list(X) if isinstance(X, Iterator) else X
        probes = self._preprocessor.probes(X, people)
        rows_by_rate = preprocessing.low_rate_probes(X, self.rate)
        postponed = {row for rows in rows_by_rate.values() for row in rows}
        scores = self._score([None if row in postponed else p for row, p in enumerate(probes)])
        if self._ranges:
            preprocessing.warn_of_probes_outside(self._ranges, probes, people.columns)
        for rate, rows in rows_by_rate.items():
            scores[rows] = self._score_at_low_rate([probes[row] for row in rows], rate)
        return scores if groups is None else pooled(scores, as_labels(groups, len(scores), "group"))

    @_locked
    def rank(self, X: Samples, k: int = 5, *, groups: ArrayLike | None = None) -> list[list[Match]]:
        """The people who match each probe best, even if the probe is a stranger's.

        Parameters
        ----------
        X, groups
            As for `scores`.
        k : int, default=5
            The maximum number of people per probe.

        Returns
        -------
        list of list of Match
            For each probe, ``(label, score)`` pairs with the best first.
        """
        check_scalar(k, "k", Integral, min_val=1)
        labels = self._people.labels
        return [best_matches(row, labels, k) for row in self.scores(X, groups=groups)]

    def accepts(self, scores: ArrayLike) -> Bools:
        """Whether each score reaches the `threshold`, as `identify` requires."""
        return np.asarray(scores) >= self.threshold_for(1)

    @_locked
    def identify(self, X: Samples, *, groups: ArrayLike | None = None) -> list[Label | None]:
        """Name each probe's person, or answer None for a stranger.

        A photograph gets the answer for its main face. To identify everyone in it, pass the faces
        that `FaceFinder.find_all` returns.

        Parameters
        ----------
        X, groups
            As for `scores`.

        Returns
        -------
        list
            For each probe, the label of the best match if its score is accepted, or else None.
        """
        threshold = self.threshold_for(1)
        scores, labels = self.scores(X, groups=groups), self._people.labels
        return [labels[row.argmax()] if row.max() >= threshold else None for row in scores]

    @_locked
    def verify(
        self, X: Samples, claimed: ArrayLike, *, groups: ArrayLike | None = None
    ) -> Verdicts:
        """Accept each claim whose score is high enough, whatever other people score.

        The score of a photograph is that of the face that matches the claim best. It must reach
        ``threshold_for(n_faces)``.

        Parameters
        ----------
        X, groups
            As for `scores`.
        claimed : array-like of shape (n_samples,), or one label for all
            The enrolled person whom each sample claims to show.

        Returns
        -------
        list of Verdict
            For each probe, ``(label, score, accepted)``. A verdict is true only if it is accepted,
            and the list only if all are.
        """
        people = self._people
        X = list(X) if isinstance(X, Iterator) else X
        n_samples = len(self._preprocessor.samples(X, people))
        column_of = {person.id: column for column, person in enumerate(people.enrolled)}
        claims = [column_of[people.ids_of(label)[0]] for label in as_labels(claimed, n_samples)]
        group_of = as_labels(range(n_samples) if groups is None else groups, n_samples, "group")
        claim_of = dict(zip(group_of, claims, strict=True))
        if [claim_of[group] for group in group_of] != claims:
            raise ValueError("The samples of one group claim different names.")
        self.check_calibrated()

        faces, counts = self._preprocessor.every_face(X, n_samples)
        face_scores = self.scores(faces)[np.arange(sum(counts)), np.repeat(claims, counts)]
        sample_scores = np.maximum.reduceat(face_scores, np.cumsum(counts) - counts)
        scores = pooled(sample_scores[:, None], group_of)[:, 0].tolist()
        n_faces = dict.fromkeys(group_of, 1)
        for group, count in zip(group_of, counts, strict=True):
            n_faces[group] = max(n_faces[group], count)
        thresholds = {count: self.threshold_for(count) for count in set(n_faces.values())}
        return Verdicts(
            Verdict(people.labels[claim_of[group]], score, score >= thresholds[n_faces[group]])
            for group, score in zip(claim_of, scores, strict=True)
        )

    def check_calibrated(self) -> None:
        """Raise `GalleryTooSmallError`, which says what is needed, if there is no threshold."""
        self.threshold_for(1)

    @_locked
    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Fit and calibrate, and write the gallery to one file that only its owner can read.

        The changes that this object has made since it loaded or saved the file are applied in one
        transaction. Changes that others have saved in the meantime are kept, and are loaded into
        this object too. If saving fails, neither the file nor the object changes.

        Parameters
        ----------
        path : str or path
            The file.
        overwrite : bool, default=False
            Replace whatever is there, without merging.

        Raises
        ------
        FileExistsError
            If saving would lose the file's samples, or conflicts with another writer's change.
        PermissionError
            If the file is read-only.
        """
        path = Path(path).resolve()
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The folder {path.parent} does not exist.")
        try:
            saved = storage.update(
                path, partial(self._contents_to_save, path, overwrite), overwrite
            )
        except GalleryFileError as error:
            message = f"Nothing was saved, so as not to replace this: {error}"
            raise FileExistsError(message) from None
        except ConflictError as error:
            raise FileExistsError(
                f"{path} holds {error}. Load it and make the change there, choose another path, or "
                "pass overwrite=True."
            ) from None
        self._adopt(saved, path)
        if saved.calibration is not None:
            self._warn_once(self.suspects)

    @classmethod
    def load(
        cls, path: str | PathLike[str], *, n_jobs: int | None = None, verbose: bool = False
    ) -> Self:
        """Read a saved gallery. The file cannot run any code.

        Parameters
        ----------
        path : str or path
            The file.
        n_jobs : int, default=None
            The number of joblib workers for the pipeline's steps. It is not stored in the file.
        verbose : bool, default=False
            Show the progress of calibration.

        Returns
        -------
        Gallery
            If another release saved it, it refits when it first answers.

        Raises
        ------
        GalleryFileError
            If the file is damaged, is not a gallery, or comes from a newer release.
        """
        gallery = cls._read(Path(path), n_jobs, verbose)
        if gallery is None:
            raise GalleryFileError(f"{path} is damaged, or was never saved: it is empty.")
        return gallery

    @classmethod
    def load_or_create(
        cls,
        path: str | PathLike[str],
        pipeline: BaseEstimator,
        false_accept_rate: float = 0.05,
        *,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Self:
        """Load a gallery, or create one if the file does not exist.

        If several processes create the same gallery at once, `save` merges their changes.

        Parameters
        ----------
        path : str or path
            The file. It is not written until `save`.
        pipeline, false_accept_rate
            For a new gallery. An existing one keeps its own.
        n_jobs, verbose
            As for `load`.
        """
        path = Path(path)
        gallery = cls._read(path, n_jobs, verbose) if path.exists() else None
        if gallery is None:
            pipeline = from_data(to_data(pipeline), n_jobs or _n_jobs_of(pipeline))
            gallery = cls(pipeline, false_accept_rate, verbose=verbose)
            gallery._snapshots = {path.resolve(): Snapshot.of(People(), false_accept_rate)}
        return gallery

    @classmethod
    def _read(cls, path: Path, n_jobs: int | None, verbose: bool) -> Self | None:
        if (contents := storage.read(path, n_jobs)) is None:
            return None
        try:
            pipeline = from_data(contents.specification, n_jobs)
            gallery = cls(pipeline, contents.false_accept_rate, verbose=verbose)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise GalleryFileError(f"{path} is damaged: {error}") from error
        gallery._adopt(contents, path.resolve())
        return gallery

    def _adopt(self, contents: storage.Contents, path: Path) -> None:
        """Take over the contents of a file that was just read or written."""
        _, self.false_accept_rate, people, self._scorer, self._calibration, self._ranges = contents
        self._people = people
        self._fitted_on = None if self._scorer is None else people
        self._calibrated_on = None if self._calibration is None else people
        self._snapshots = self._snapshots | {path: Snapshot.of(people, self.false_accept_rate)}

    def _contents_to_save(
        self, path: Path, overwrite: bool, stored: storage.Contents | None
    ) -> storage.Contents:
        """Merge with the ``stored`` contents, fit and calibrate, all on a copy of this gallery."""
        merged = copy(self)
        if stored is not None:
            merged._merge(stored, self._snapshots.get(path), overwrite)
        # Copying drops an outdated fit, but the new one may reuse parts of it.
        merged._scorer, merged._calibration = self._scorer, self._calibration
        people, scorer, calibration = merged._people, None, None
        # Samples that the pipeline cannot fit yet are saved too. The next answer raises the error.
        with suppress(ValueError):
            scorer = merged._current_scorer() if people.enrolled else None
            calibration = merged._current_calibration() if can_calibrate(people) else None
        rate, ranges = merged.false_accept_rate, scorer and merged._ranges
        return storage.Contents(self._specification, rate, people, scorer, calibration, ranges)

    def _merge(self, stored: storage.Contents, before: Snapshot | None, overwrite: bool) -> None:
        ours, theirs = self._people, stored.people
        if overwrite:
            gone = (theirs.removed | theirs.names.keys()) - ours.names.keys()
            self._people = replace(ours, removed=ours.removed | gone)
        elif before is None or to_data(from_data(stored.specification)) != self._specification:
            self._people = replace_without_loss(ours, theirs, list(self._snapshots.values()))
        else:
            self._people = merge(before, ours, theirs)
            # The stored samples come first and ours last, and each writer has checked their own.
            ends = self._people.entries[:1] + self._people.entries[-1:]
            widths = [self._preprocessor.widths(sample.shapes) for _, sample in ends]
            if widths[:1] != widths[1:]:
                raise ConflictError("samples of another layout")
            if self.false_accept_rate == before.false_accept_rate:
                self.false_accept_rate = stored.false_accept_rate

    def _score(self, probes: list[Arrays | None]) -> Floats:
        scorer = self._current_scorer()
        scores = np.full((len(probes), len(self._people.enrolled)), -np.inf)
        if rows := [index for index, arrays in enumerate(probes) if arrays]:
            scores[rows] = scorer.scores(as_input(filter(None, probes)))
        return scores

    def _score_at_low_rate(self, probes: list[Arrays | None], rate: float) -> Floats:
        """Score probes of a low sampling rate against samples that lack the same detail."""
        people = self._people
        copies = {r: pair for r, pair in self._low_rate_copies.items() if pair[0] is people}
        if rate not in copies:
            smoothed = copy(self)
            smoothed._people = preprocessing.as_if_recorded_at(people, rate)
            copies[rate] = people, smoothed
        self._low_rate_copies = copies
        smoothed, threshold = copies[rate][1], self.threshold
        smoothed.false_accept_rate, smoothed._reported = self.false_accept_rate, self._reported
        # Shift the scores, so that our own threshold applies to them.
        shift = 0.0 if threshold is None else threshold - (smoothed.threshold or threshold)
        return smoothed._score(probes) + shift

    def _current_scorer(self) -> Scorer:
        if self._scorer is None or self._fitted_on is not self._people:
            self._scorer = fit_scorer(self._preprocessor.learner, self._people, self._scorer)
            self._ranges = self._preprocessor.ranges(self._people)
            self._fitted_on = self._people
        return self._scorer

    def _current_calibration(self) -> Calibration:
        people, earlier = self._people, self._calibration
        if earlier is not None and self._calibrated_on is people:
            return earlier
        learner, scorer = self._preprocessor.learner, self._current_scorer()
        self._calibration = calibrate(learner, scorer, people, earlier, self._verbose)
        self._calibrated_on = people
        return self._calibration

    def _warn_once(self, suspects: list[Pair]) -> None:
        if new := [pair for pair in suspects if pair not in self._reported]:
            pairs = "; ".join(f"{first} and {second}" for first, second in new[:10])
            message = (
                f"These seem to be one person, or one has a sample of the other: {pairs}. Check "
                "their samples. If so, merge the names with rename, or remove one and enrol them "
                "again. Until then the threshold may be too high for everyone."
            )
            warnings.warn(message, SamePersonWarning, stacklevel=3)
            self._reported = self._reported.union(new)


def best_matches(scores: Floats, labels: list[Label], k: int) -> list[Match]:
    """The people with one probe's highest scores, the best first."""
    return [Match(labels[i], float(scores[i])) for i in np.argsort(-scores, kind="stable")[:k]]


def pooled(scores: Floats, groups: Sequence[Label]) -> Floats:
    """Each group's mean scores, in order of first appearance. Rows of ``-inf`` are left out."""
    rows: dict[Label, list[int]] = {group: [] for group in groups}
    for index in np.flatnonzero(np.isfinite(scores).any(axis=1)).tolist():
        rows[groups[index]].append(index)
    nobody = np.full(scores.shape[1], -np.inf)
    return np.array([scores[own].mean(axis=0) if own else nobody for own in rows.values()])


def _n_jobs_of(pipeline: BaseEstimator) -> int | None:
    settings = pipeline.get_params().items() if hasattr(pipeline, "get_params") else ()
    return next((value for key, value in settings if key.endswith("n_jobs") and value), None)
