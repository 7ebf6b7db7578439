"""Enrol people, name probes and refuse strangers."""

import copy
import warnings
from collections import Counter
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from skseqbio._errors import SkippedDataWarning
from skseqbio._samples import Columns, as_samples, check_columns, name_samples
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio.classifiers.absence import with_stand_ins
from skseqbio.gallery import calibration, disk, file_format
from skseqbio.gallery.answers import Match, Verdict, Verdicts
from skseqbio.gallery.blueprint import build, describe
from skseqbio.gallery.entries import (
    Entry,
    Key,
    Label,
    Parts,
    as_input,
    as_label,
    as_labels,
    as_parts,
    by_key,
    layout,
    merge,
    sorted_labels,
)
from skseqbio.gallery.errors import GalleryFileError, GalleryTooSmallError
from skseqbio.gallery.matcher import Matcher


class Gallery:
    """Enrolled people, and a pipeline that names them and refuses strangers.

    A gallery keeps each sample as it leaves the pipeline's leading stateless steps. It fits and
    calibrates only when an answer or a save needs it, always afresh on all that is enrolled.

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
    _entries: list[Entry]
    _columns: Columns
    _matcher: Matcher | None
    _impostor_scores: NDArray[np.float64] | None

    def __init__(
        self, pipeline: Any, false_accept_rate: float = 0.05, *, verbose: bool = False
    ) -> None:
        self._blueprint = describe(pipeline)
        _check_pipeline(pipeline)
        self._n_jobs = _n_jobs_of(pipeline)
        self.false_accept_rate = false_accept_rate
        self.verbose = verbose
        self._set_entries([])
        # What each file held, and its rate, when this gallery last read or wrote it.
        self._last_seen: dict[Path, tuple[set[Key], float]] = {}

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.labels)} people, {len(self._entries)} samples>"

    @property
    def pipeline(self) -> Any:
        """An unfitted copy of the pipeline."""
        return build(self._blueprint, self._n_jobs)

    @property
    def labels(self) -> list[Label]:
        """The enrolled people, in sorted order."""
        return sorted_labels(self._entries)

    @property
    def counts(self) -> dict[Label, int]:
        """Each person's number of samples."""
        counts = Counter(entry.label for entry in self._entries)
        return {label: counts[label] for label in self.labels}

    @property
    def false_accept_rate(self) -> float:
        """The share of strangers' probes that may be accepted. A change needs no refit."""
        return self._false_accept_rate

    @false_accept_rate.setter
    def false_accept_rate(self, rate: float) -> None:
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise ValueError(f"false_accept_rate is {rate!r}, but must be between 0 and 1.")
        self._false_accept_rate = float(rate)

    @property
    def threshold(self) -> float | None:
        """The lowest score that is accepted, or None if the gallery is too small to calibrate."""
        return self._threshold() if self._can_calibrate() else None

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

        Returns
        -------
        Gallery
            This gallery.
        """
        X = as_samples(X)
        labels, columns = as_labels(y, len(X)), check_columns(X, self._columns)
        features = self._features(X)
        added = [Entry(labels[index], parts) for index, parts in features.items()]
        if absent := sorted(set(range(len(X))) - set(features)):
            if {labels[index] for index in absent} - {entry.label for entry in added}:
                raise ValueError(f"No face is in {name_samples(absent)}.")
            message = f"No face is in {name_samples(absent)}: left out."
            warnings.warn(message, SkippedDataWarning, stacklevel=2)
        entries = self._entries + added
        if skip_known:
            keyed = list(by_key(entries).items())[len(self._entries) :]
            entries = self._entries + [entry for (_, _, repeat), entry in keyed if not repeat]
        if len(entries) > len(self._entries):
            self._set_entries(entries)
            self._columns = columns
        return self

    def remove(self, label: Label) -> Self:
        """Forget a person: their samples, their name, and all that was learned from them.

        Parameters
        ----------
        label : str or number
            An enrolled person.

        Returns
        -------
        Gallery
            This gallery.
        """
        (label,) = self._enrolled([as_label(label)])
        self._set_entries([entry for entry in self._entries if entry.label != label])
        return self

    def scores(self, X: Any) -> NDArray[np.float64]:
        """Score each probe against everyone, on a scale that compares between probes.

        Parameters
        ----------
        X : list of samples
            Probes.

        Returns
        -------
        ndarray of shape (n_probes, n_people)
            Higher is better. Columns follow `labels`.
        """
        if not self._entries:
            raise ValueError("The gallery is empty. Enrol someone first.")
        X = as_samples(X)
        check_columns(X, self._columns)
        probes = self._features(X, are_probes=True)
        if self._matcher is None:
            self._matcher = Matcher(self._learner(), self._entries)
        scores = np.full((len(X), len(self.labels)), -np.inf)
        if probes:
            scores[list(probes)] = self._matcher.scores(as_input(list(probes.values())))
        return scores

    def rank(self, X: Any, k: int = 5) -> list[list[Match]]:
        """The people who match each probe best, whether or not it is a stranger's.

        Parameters
        ----------
        X : list of samples
            Probes.
        k : int, default=5
            How many people to give, at most.

        Returns
        -------
        list of list of Match
            For each probe, ``(label, score)`` pairs with the best first.
        """
        check_scalar(k, "k", Integral, min_val=1)
        labels = self.labels
        return [
            [Match(labels[i], float(row[i])) for i in np.argsort(-row, kind="stable")[:k]]
            for row in self.scores(X)
        ]

    def identify(self, X: Any) -> list[Label | None]:
        """Name each probe's person, or answer None for a stranger.

        Parameters
        ----------
        X : list of samples
            Probes.

        Returns
        -------
        list
            The best match's label where its score reaches `threshold`, and else None.

        Raises
        ------
        GalleryTooSmallError
            If there is no threshold yet.
        """
        self.check_calibrated()
        best = [matches[0] for matches in self.rank(X, 1)]
        threshold = self._threshold()
        return [label if score >= threshold else None for label, score in best]

    def verify(self, X: Any, claimed: Any) -> Verdicts:
        """Accept each claim for which `identify` would give the claimed name.

        Parameters
        ----------
        X : list of samples
            Probes.
        claimed : array-like of shape (n_probes,), or one label for all
            Enrolled people.

        Returns
        -------
        list of Verdict
            For each probe, ``(label, score, accepted)``. A verdict is true only if it is accepted,
            and the list only if all are.

        Raises
        ------
        GalleryTooSmallError
            If there is no threshold yet.
        """
        X = as_samples(X)
        claims = self._enrolled(as_labels(claimed, len(X)))
        self.check_calibrated()
        column_of = {label: column for column, label in enumerate(self.labels)}
        scores, threshold = self.scores(X), self._threshold()
        verdicts = Verdicts()
        for claim, row in zip(claims, scores, strict=True):
            score = float(row[column_of[claim]])
            is_best = int(row.argmax()) == column_of[claim]
            verdicts.append(Verdict(claim, score, is_best and score >= threshold))
        return verdicts

    def check_calibrated(self) -> None:
        """Raise `GalleryTooSmallError`, saying what is needed, if there can be no threshold."""
        if not self._can_calibrate():
            raise GalleryTooSmallError(
                "The gallery is too small to calibrate, so it gives ranks only. Refusing strangers "
                f"at a false accept rate of {self.false_accept_rate:g} takes "
                f"{calibration.MIN_PEOPLE} people and "
                f"{calibration.samples_needed(self.false_accept_rate)} samples; "
                f"it has {len(self.labels)} and {len(self._entries)}."
            )

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Calibrate, and write the gallery to one file that only its owner can read.

        What others have enrolled in or removed from the file since this gallery loaded or saved it
        is merged in, here as well as in the file. If saving fails, both stay as they were.

        Parameters
        ----------
        path : str or path
            The file.
        overwrite : bool, default=False
            Replace whatever is there, without merging.

        Raises
        ------
        FileExistsError
            If the file holds samples that could be neither merged nor kept.
        """
        path = Path(path).resolve()
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The folder {path.parent} does not exist.")
        with disk.writer_lock(path):
            saved = copy.copy(self)
            if not overwrite and path.exists() and path.stat().st_size:
                saved._reconcile(path)
            if saved._can_calibrate():
                saved._threshold()
            contents = file_format.Contents(
                saved._blueprint,
                saved.false_accept_rate,
                saved._entries,
                saved._impostor_scores,
                saved._columns,
            )
            disk.replace_file(path, file_format.encode(contents))
        vars(self).update(vars(saved))
        self._remember(path)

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
            It refits on the stored samples when it first answers.

        Raises
        ------
        GalleryFileError
            If the file is damaged, is no gallery, or comes from a newer release.
        """
        contents = file_format.read(Path(path))
        try:
            pipeline = build(contents.blueprint, n_jobs)
            gallery = cls(pipeline, contents.false_accept_rate, verbose=verbose)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise GalleryFileError(f"{path} is damaged: {error}") from error
        gallery._set_entries(contents.entries)
        gallery._impostor_scores, gallery._columns = contents.impostor_scores, contents.columns
        gallery._remember(Path(path).resolve())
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

        Returns
        -------
        Gallery
            The file's gallery, or an empty one.
        """
        if Path(path).exists():
            return cls.load(path, n_jobs=n_jobs, verbose=verbose)
        gallery = cls(pipeline, false_accept_rate, verbose=verbose)
        gallery._n_jobs = n_jobs or gallery._n_jobs
        gallery._remember(Path(path).resolve())
        return gallery

    def _set_entries(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._matcher = None
        self._impostor_scores = None
        if not entries:
            self._columns = {}

    def _enrolled(self, labels: list[Label]) -> list[Label]:
        known = set(self.labels)
        for label in labels:
            if label not in known:
                raise ValueError(f"{label!r} is not enrolled in the gallery.")
        return labels

    def _learner(self) -> Any:
        return split_stateless(self.pipeline)[1]

    def _features(self, X: Any, are_probes: bool = False) -> dict[int, Parts]:
        """By index, for the samples that are not a scene without a face."""
        head, _ = split_stateless(self.pipeline)
        samples = as_samples(apply_stateless(head, X, are_probes=are_probes))
        filled, absent = with_stand_ins(samples)
        if len(absent) == len(samples):
            return {}
        parts = as_parts(filled, self._entries[0].parts if self._entries else None)
        return {index: each for index, each in enumerate(parts) if index not in absent}

    def _can_calibrate(self) -> bool:
        enough_samples = len(self._entries) >= calibration.samples_needed(self.false_accept_rate)
        return enough_samples and len(self.labels) >= calibration.MIN_PEOPLE

    def _threshold(self) -> float:
        if self._impostor_scores is None:
            self._impostor_scores = calibration.impostor_scores(
                self._learner(), self._entries, self.verbose
            )
        labels = [entry.label for entry in self._entries]
        return calibration.threshold_for(self._impostor_scores, labels, self.false_accept_rate)

    def _remember(self, path: Path) -> None:
        self._last_seen[path] = set(by_key(self._entries)), self.false_accept_rate

    def _reconcile(self, path: Path) -> None:
        """Take in what others have saved at ``path``, or refuse if saving would lose it."""
        advice = "Load it and enrol there, choose another path, or pass overwrite=True."
        try:
            other = type(self).load(path)
        except GalleryFileError as error:
            raise FileExistsError(
                f"Nothing was saved, so as not to replace this: {error}"
            ) from None
        ours, theirs = by_key(self._entries), by_key(other._entries)
        if path not in self._last_seen or other._blueprint != self._blueprint:
            known = set(ours).union(*(keys for keys, _ in self._last_seen.values()))
            if theirs.keys() - known:
                raise FileExistsError(f"{path} holds another gallery's samples. {advice}")
            return
        base, base_rate = self._last_seen[path]
        if self.false_accept_rate == base_rate:
            self.false_accept_rate = other.false_accept_rate
        if theirs.keys() != base:
            merged = merge(base, ours, theirs)
            columns = self._columns | other._columns
            agree = columns == other._columns | self._columns
            if merged and not (agree and layout(merged[0].parts) == layout(merged[-1].parts)):
                raise FileExistsError(f"{path} holds samples of another layout. {advice}")
            self._columns = columns
            self._set_entries(merged)


def _check_pipeline(pipeline: Any) -> None:
    if not hasattr(pipeline, "get_params") or not is_classifier(pipeline):
        raise ValueError("A gallery needs a classifier, or a Pipeline that ends in one.")
    head, learner = split_stateless(pipeline)
    modules = {type(step).__module__ for step in learner.get_params().values()}
    if not head and any(module.startswith("skseqbio.face") for module in modules):
        raise ValueError(
            "This pipeline's first step learns, so a gallery would have to keep the photographs. "
            "Put the face transformers before every step that learns."
        )


def _n_jobs_of(pipeline: Any) -> int | None:
    settings = pipeline.get_params().items()
    return next((value for key, value in settings if key.endswith("n_jobs") and value), None)
