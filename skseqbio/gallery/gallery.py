"""Enrol people, name probes and refuse strangers."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial, wraps
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.utils import check_scalar

from skseqbio._errors import SkippedDataWarning
from skseqbio._types import Floats
from skseqbio.classifiers import drift
from skseqbio.gallery import recordings, storage
from skseqbio.gallery.answers import Match, Verdict, Verdicts, best_matches, one_claim_each, pooled
from skseqbio.gallery.calibration import Scorer, Trials, check_enough_people, run_trials
from skseqbio.gallery.cosine_scores import CosineScorer, gives_vectors
from skseqbio.gallery.errors import GalleryFileError, GalleryTooSmallError, SamePersonWarning
from skseqbio.gallery.labels import Label, as_labels
from skseqbio.gallery.lead_scores import LeadScorer
from skseqbio.gallery.merging import ConflictError, Snapshot, apply_changes, replace_without_loss
from skseqbio.gallery.people import FEWEST_PEOPLE, Pair, People
from skseqbio.gallery.samples import Intake, Packed, Parts, as_input
from skseqbio.gallery.serialisation import build, describe

Method = TypeVar("Method", bound=Callable[..., Any])


def _locked(method: Method) -> Method:
    """Let one thread at a time into a gallery."""

    @wraps(method)
    def locked(self: "Gallery", *args: Any, **kwargs: Any) -> Any:
        # The gallery checks the probes' ranges itself, and not those of people whom it holds out.
        with self._lock, drift.silenced():
            return method(self, *args, **kwargs)

    return cast(Method, locked)


class Gallery:
    """Enrolled people, and a pipeline that names them and refuses strangers.

    A gallery keeps each sample as it leaves the pipeline's leading stateless steps. It fits and
    calibrates only when an answer or a save needs it, and saves the fit with the samples.
    The methods that change it return it. Threads may share it; their calls take turns.

    Without a `threshold`, `identify`, `verify` and `accepts` raise `GalleryTooSmallError`.

    Parameters
    ----------
    pipeline : Pipeline or classifier
        It is copied, unfitted, with each ``random_state`` that is not an int set to 0. One that
        could not be saved is refused at once.
    false_accept_rate : float, default=0.05
        The share of strangers' probes that may be accepted.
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
        self, pipeline: Any, false_accept_rate: float = 0.05, *, verbose: bool = False
    ) -> None:
        self._specification = describe(pipeline)
        self._n_jobs, self._verbose = _n_jobs_of(pipeline), verbose
        self._intake = Intake(self.pipeline)
        self._lock = threading.RLock()
        self.false_accept_rate = false_accept_rate
        # These values are replaced and never changed, so a copy of the gallery can share them.
        self._people = People()
        self._scorer: Scorer | None = None
        self._trials: Trials | None = None
        self._ranges: drift.Ranges | None = None  # These are measured whenever the scorer is.
        # The people for whom the scorer and the trials were worked out.
        self._scored: People | None = None
        self._tested: People | None = None
        # For each lower rate of probes: the people then, and a gallery of them at that rate.
        self._slower: dict[float, tuple[People, Gallery]] = {}
        self._snapshots: dict[Path, Snapshot] = {}
        self._reported: frozenset[Pair] = frozenset()

    @_locked
    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = vars(self) | {"_lock": None, "_slower": {}}
        # An outdated fit may hold someone who has been removed.
        if self._scored is not self._people:
            state |= {"_scorer": None, "_ranges": None, "_scored": None}
        if self._tested is not self._people:
            state |= {"_trials": None, "_tested": None}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.labels)} people, {sum(self.counts.values())} samples>"

    @property
    def pipeline(self) -> Any:
        """An unfitted copy of the pipeline."""
        return build(self._specification, self._n_jobs)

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
        """The samples' frames per second, if the first ones came from a loader that found them."""
        return self._people.timing.get("rate")

    @property
    def window(self) -> int | None:
        """The samples' length in frames, if the first ones came from `cut_windows`."""
        return self._people.timing.get("window")

    @property
    @_locked
    def suspects(self) -> list[Pair]:
        """Pairs of names that seem to be one person, or to share a sample."""
        pairs, names = self._people.sharing_a_sample, self._people.names
        if self._can_hold_out():
            found = [(names[a], names[b]) for a, b in self._current_trials().suspects]
            pairs += [(a, b) for a, b in found if a is not None and b is not None]
        places = {label: place for place, label in enumerate(self._people.labels)}
        ordered = {(a, b) if places[a] < places[b] else (b, a) for a, b in pairs}
        return sorted(ordered, key=lambda pair: (places[pair[0]], places[pair[1]]))

    @property
    def false_accept_rate(self) -> float:
        """The share of strangers' probes that may be accepted. A change needs no refit."""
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

        Each face is another chance of a false accept, so each gets an equal share of the rate.

        Parameters
        ----------
        n_faces : int
            With 1, the result is `threshold`.
        """
        check_scalar(n_faces, "n_faces", Integral, min_val=1)
        check_enough_people(self._people, self.false_accept_rate)
        self._report(self.suspects)
        return self._current_trials().threshold(self._people, self.false_accept_rate, n_faces)

    @_locked
    def learn_background(self, X: Any, y: Any) -> Self:
        """Learn from people who are not enrolled, in place of any earlier background.

        One enrolled person is then enough to refuse strangers, and enrolling changes nobody
        else's scores. Background people are never named: the gallery keeps their samples'
        features, and numbers in place of their names.

        Parameters
        ----------
        X : list of samples
            Of five people or more, recorded like the enrolled people and the probes.
        y : array-like of shape (n_samples,)
            Whose each sample is.
        """
        labelled, people = self._take_in(X, y)
        people = people.with_background(labelled)
        if not people.background:
            raise ValueError(f"A background needs {FEWEST_PEOPLE} people who are not enrolled.")
        self._people = people
        return self

    @_locked
    def enroll(self, X: Any, y: Any, *, skip_known: bool = False) -> Self:
        """Add people, or more samples of known ones. On an error nothing is added.

        Parameters
        ----------
        X : list of samples
            As the pipeline takes them.
        y : array-like of shape (n_samples,), or one label for all
            Text or numbers.
        skip_known : bool, default=False
            Pass over a sample that its person already has, as when a folder is enrolled again.
        """
        labelled, people = self._take_in(X, y)
        people = people.adding(labelled, skip_known)
        if n_gone := self.n_background - len(people.background):
            message = f"Enrolled people cannot be in the background, which lost {n_gone} people."
            warnings.warn(message, SkippedDataWarning, stacklevel=3)
        self._report(people.sharing_a_sample)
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
    def scores(self, X: Any, *, groups: Any = None) -> Floats:
        """Score each probe against everyone: near 0 for a stranger, and up to about 1.

        Parameters
        ----------
        X : list of samples
            Probes.
        groups : array-like of shape (n_samples,), or one value for all, optional
            Samples of one group show one person, as the walks of a video do. They count as one
            probe, with their mean scores, at the place of the group's first sample.

        Returns
        -------
        ndarray of shape (n_probes, n_people)
            Columns follow `labels`. A photograph without a face scores ``-inf``.
        """
        people = self._people
        if not people.enrolled:
            raise ValueError("The gallery is empty. Enrol someone first.")
        X = recordings.at_rate(X, self.rate)
        probes = self._intake.probes(X, people.shapes, people.columns)
        slower = recordings.slower_probes(X, self.rate)
        slow_rows = {row for rows in slower.values() for row in rows}
        scores = self._scores_of([None if row in slow_rows else p for row, p in enumerate(probes)])
        if self._ranges:
            recordings.warn_of_probes_outside(self._ranges, probes, people.columns)
        for rate, rows in slower.items():
            scores[rows] = self._scores_as_if_recorded_at(rate, [probes[row] for row in rows])
        return scores if groups is None else pooled(scores, as_labels(groups, len(scores), "group"))

    @_locked
    def rank(self, X: Any, k: int = 5, *, groups: Any = None) -> list[list[Match]]:
        """The people who match each probe best, whether or not it is a stranger's.

        Parameters
        ----------
        X, groups
            As for `scores`.
        k : int, default=5
            How many people to give, at most.

        Returns
        -------
        list of list of Match
            For each probe, ``(label, score)`` pairs with the best first.
        """
        check_scalar(k, "k", Integral, min_val=1)
        labels = self._people.labels
        return [best_matches(row, labels, k) for row in self.scores(X, groups=groups)]

    def accepts(self, scores: Any) -> Any:
        """Whether each score reaches the `threshold`: the rule of `identify`."""
        return np.asarray(scores) >= self.threshold_for(1)

    @_locked
    def identify(self, X: Any, *, groups: Any = None) -> list[Label | None]:
        """Name each probe's person, or answer None for a stranger.

        A photograph gets the answer for its main face. For everyone in it, pass the faces that
        `FaceFinder.find_all` gives.

        Parameters
        ----------
        X, groups
            As for `scores`.

        Returns
        -------
        list
            The best match's label where its score is accepted, and else None.
        """
        threshold = self.threshold_for(1)
        scores, labels = self.scores(X, groups=groups), self._people.labels
        return [labels[row.argmax()] if row.max() >= threshold else None for row in scores]

    @_locked
    def verify(self, X: Any, claimed: Any, *, groups: Any = None) -> Verdicts:
        """Accept each claim whose score is high enough, whatever other people score.

        A photograph scores as its best face for the claim, and must reach `threshold_for` its
        number of faces.

        Parameters
        ----------
        X, groups
            As for `scores`.
        claimed : array-like of shape (n_samples,), or one label for all
            Enrolled people.

        Returns
        -------
        list of Verdict
            For each probe, ``(label, score, accepted)``. A verdict is true only if it is accepted,
            and the list only if all are.
        """
        people = self._people
        X = list(X) if isinstance(X, Iterator) else X
        n_samples = len(self._intake.samples(X, people.shapes))
        columns = {person.id: column for column, person in enumerate(people.enrolled)}
        claims = [columns[people.ids_of(label)[0]] for label in as_labels(claimed, n_samples)]
        groups = range(n_samples) if groups is None else as_labels(groups, n_samples, "group")
        group_claims = one_claim_each(claims, groups)
        self.check_calibrated()
        faces, counts = self._intake.every_face(X, n_samples)
        by_face = self.scores(faces)[np.arange(sum(counts)), np.repeat(claims, counts)]
        by_sample = np.maximum.reduceat(by_face, np.cumsum(counts) - counts)
        scores = pooled(by_sample[:, None], groups)[:, 0].tolist()
        n_faces = dict.fromkeys(groups, 1)
        for group, count in zip(groups, counts, strict=True):
            n_faces[group] = max(n_faces[group], count)
        thresholds = {count: self.threshold_for(count) for count in set(n_faces.values())}
        return Verdicts(
            Verdict(people.labels[claim], score, score >= thresholds[count])
            for claim, score, count in zip(group_claims, scores, n_faces.values(), strict=True)
        )

    def check_calibrated(self) -> None:
        """Raise `GalleryTooSmallError`, which says what is needed, if there is no threshold."""
        self.threshold_for(1)

    @_locked
    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Fit and calibrate, and write the gallery to one file that only its owner can read.

        The changes that this object has made since it loaded or saved the file are applied in one
        transaction. Those that others have saved meanwhile stay, and reach this object too. If
        saving fails, both stay as they were.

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
            saved = storage.update(path, partial(self._merged, path, overwrite), overwrite)
        except GalleryFileError as error:
            message = f"Nothing was saved, so as not to replace this: {error}"
            raise FileExistsError(message) from None
        except ConflictError as error:
            raise FileExistsError(
                f"{path} holds {error}. Load it and make the change there, choose another path, or "
                "pass overwrite=True."
            ) from None
        self._adopt(saved, path)
        if saved.trials is not None:
            self._report(self.suspects)

    @classmethod
    def load(
        cls, path: str | PathLike[str], *, n_jobs: int | None = None, verbose: bool = False
    ) -> Self:
        """Read a saved gallery. Nothing in the file runs.

        Parameters
        ----------
        path : str or path
            The file.
        n_jobs : int, default=None
            For the pipeline's steps; the file does not hold it.
        verbose : bool, default=False
            Show the progress of calibration.

        Returns
        -------
        Gallery
            If another release saved it, it refits when it first answers.

        Raises
        ------
        GalleryFileError
            If the file is damaged, is no gallery, or comes from a newer release.
        """
        gallery = cls._read(Path(path), n_jobs, verbose)
        if gallery is None:
            raise GalleryFileError(f"{path} is damaged, or was never saved: it is empty.")
        return gallery

    @classmethod
    def load_or_create(
        cls,
        path: str | PathLike[str],
        pipeline: Any,
        false_accept_rate: float = 0.05,
        *,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> Self:
        """Load a gallery, or begin one that `save` will merge with any begun there meanwhile.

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
            pipeline = build(describe(pipeline), n_jobs or _n_jobs_of(pipeline))
            gallery = cls(pipeline, false_accept_rate, verbose=verbose)
            gallery._snapshots = {path.resolve(): Snapshot.of(People(), false_accept_rate)}
        return gallery

    @classmethod
    def _read(cls, path: Path, n_jobs: int | None, verbose: bool) -> Self | None:
        if (contents := storage.read(path, n_jobs)) is None:
            return None
        try:
            pipeline = build(contents.specification, n_jobs)
            gallery = cls(pipeline, contents.false_accept_rate, verbose=verbose)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise GalleryFileError(f"{path} is damaged: {error}") from error
        gallery._adopt(contents, path.resolve())
        return gallery

    def _adopt(self, contents: storage.Contents, path: Path) -> None:
        """Become what the file holds."""
        _, self.false_accept_rate, people, self._scorer, self._trials, self._ranges = contents
        self._people = people
        self._scored = None if self._scorer is None else people
        self._tested = None if self._trials is None else people
        self._snapshots = self._snapshots | {path: Snapshot.of(people, self.false_accept_rate)}

    def _merged(
        self, path: Path, overwrite: bool, stored: storage.Contents | None
    ) -> storage.Contents:
        """What the file is to hold, fitted and calibrated. This gallery does not change yet."""
        result, before = copy(self), self._snapshots.get(path)
        if stored is not None and overwrite:
            gone = (stored.people.removed | stored.people.names.keys()) - self._people.names.keys()
            result._people = replace(self._people, removed=self._people.removed | gone)
        elif stored is not None:
            if before is None or describe(build(stored.specification)) != self._specification:
                seen = list(self._snapshots.values())
                result._people = replace_without_loss(self._people, stored.people, seen)
            else:
                result._people = apply_changes(before, self._people, stored.people)
                self._check_layouts(result._people)
                if self.false_accept_rate == before.false_accept_rate:
                    result.false_accept_rate = stored.false_accept_rate
        result._scorer, result._trials, result._ranges = self._scorer, self._trials, self._ranges
        scorer = trials = None
        # Samples that the pipeline cannot fit yet are saved too. The next answer says why.
        with suppress(ValueError):
            scorer = result._current_scorer() if result._people.enrolled else None
            trials = result._current_trials() if result._can_hold_out() else None
        rate, ranges = result.false_accept_rate, scorer and result._ranges
        return storage.Contents(self._specification, rate, result._people, scorer, trials, ranges)

    def _check_layouts(self, merged: People) -> None:
        ends = merged.entries[:1] + merged.entries[-1:]
        widths = [self._intake.widths(sample.shapes) for _, sample in ends]
        if widths[:1] != widths[1:]:
            raise ConflictError("samples of another layout")

    def _take_in(self, X: Any, y: Any) -> tuple[list[tuple[Label, Packed]], People]:
        """The labelled features of samples, and the present people with the samples' columns."""
        people = self._people
        X = list(X) if isinstance(X, Iterator) else X
        timing = people.timing if people.entries else recordings.first_timing(X)
        X = recordings.at_rate(X, timing.get("rate"))
        labelled, columns = self._intake.enrolment(X, y, people.shapes, people.columns)
        return labelled, replace(people, columns=columns, timing=timing)

    def _scores_of(self, probes: list[Parts | None]) -> Floats:
        scorer = self._current_scorer()
        scores = np.full((len(probes), len(self._people.enrolled)), -np.inf)
        if rows := [index for index, parts in enumerate(probes) if parts]:
            scores[rows] = scorer.scores(as_input(filter(None, probes)))
        return scores

    def _scores_as_if_recorded_at(self, rate: float, probes: list[Parts | None]) -> Floats:
        """Compare slow probes with samples that lack the same detail, under our own threshold."""
        self._slower = {r: pair for r, pair in self._slower.items() if pair[0] is self._people}
        if rate not in self._slower:
            twin = copy(self)
            twin._people = recordings.as_if_recorded_at(self._people, rate)
            self._slower[rate] = self._people, twin
        slower, own_threshold = self._slower[rate][1], self.threshold
        slower.false_accept_rate, slower._reported = self.false_accept_rate, self._reported
        shift = (
            0.0 if own_threshold is None else own_threshold - (slower.threshold or own_threshold)
        )
        return slower._scores_of(probes) + shift

    def _can_hold_out(self) -> bool:
        n_enrolled, n_background = len(self._people.enrolled), len(self._people.background)
        return n_enrolled > 0 and max(n_enrolled, n_background) >= FEWEST_PEOPLE

    def _current_scorer(self) -> Scorer:
        people, learner = self._people, self._intake.learner
        if self._scorer is None or self._scored is not people:
            if gives_vectors(learner):
                earlier = cast(CosineScorer | None, self._scorer)
                self._scorer = CosineScorer.learn(learner, people, earlier)
            else:
                everyone = people.enrolled, people.background
                self._scorer = LeadScorer.learn(learner, people.labels, *everyone)
            self._ranges = recordings.ranges_of(people) if self._intake.keeps_signals else None
            self._scored = people
        return self._scorer

    def _current_trials(self) -> Trials:
        if self._trials is None or self._tested is not self._people:
            learner, scorer = self._intake.learner, self._current_scorer()
            self._trials = run_trials(learner, scorer, self._people, self._trials, self._verbose)
            self._tested = self._people
        return self._trials

    def _report(self, suspects: list[Pair]) -> None:
        if new := [pair for pair in suspects if pair not in self._reported]:
            pairs = "; ".join(f"{first} and {second}" for first, second in new[:10])
            message = (
                f"These seem to be one person, or one has a sample of the other: {pairs}. Check "
                "their samples. If so, merge the names with rename, or remove one and enrol them "
                "again. Until then the threshold may be too high for everyone."
            )
            warnings.warn(message, SamePersonWarning, stacklevel=3)
            self._reported = self._reported.union(new)


def _n_jobs_of(pipeline: Any) -> int | None:
    settings = pipeline.get_params().items() if hasattr(pipeline, "get_params") else ()
    return next((value for key, value in settings if key.endswith("n_jobs") and value), None)
