"""Enrol people, name probes and refuse strangers."""

import warnings
from collections import Counter
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar

from skseqbio._errors import SkippedDataWarning
from skseqbio._types import Floats
from skseqbio.gallery import saving, storage
from skseqbio.gallery.blueprint import build, describe
from skseqbio.gallery.calibration import people_needed
from skseqbio.gallery.decisions import Match, Verdict, Verdicts, one_claim_each, pooled
from skseqbio.gallery.entries import as_input
from skseqbio.gallery.errors import GalleryFileError, GalleryTooSmallError, SamePersonWarning
from skseqbio.gallery.intake import Intake
from skseqbio.gallery.merging import Base
from skseqbio.gallery.names import Label, as_labels
from skseqbio.gallery.people import FEWEST_PEOPLE, Pair, People
from skseqbio.gallery.vector_fit import new_fit


class Gallery:
    """Enrolled people, and a pipeline that names them and refuses strangers.

    A gallery keeps each sample as it leaves the pipeline's leading stateless steps. It fits and
    calibrates only when an answer or a save needs it, and saves the fit with the samples.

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
        self._blueprint = describe(pipeline)
        self._n_jobs = _n_jobs_of(pipeline)
        self._intake = Intake(self.pipeline)
        self.false_accept_rate = false_accept_rate
        self._fit = new_fit(self.pipeline, People(), verbose)
        self._last_seen: dict[Path, Base] = {}
        self._reported: set[Pair] = set()

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.labels)} people, {len(self._people.entries)} samples>"

    @property
    def pipeline(self) -> Any:
        """An unfitted copy of the pipeline."""
        return build(self._blueprint, self._n_jobs)

    @property
    def labels(self) -> list[Label]:
        """The enrolled people, in sorted order."""
        return list(self._people.labels)

    @property
    def counts(self) -> dict[Label, int]:
        """Each person's number of samples."""
        counts = Counter(entry.label for entry in self._people.entries)
        return {label: counts[label] for label in self.labels}

    @property
    def n_background(self) -> int:
        """The number of people in the background."""
        return self._people.n_background

    @property
    def columns(self) -> dict[str, list[str]]:
        """Each stream's column names, if its samples had any."""
        return dict(self._people.columns)

    @property
    def suspects(self) -> list[Pair]:
        """Pairs of names that seem to be one person, or to share a sample."""
        return self._fit.suspects()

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
        if not self._fit.keeps(self.false_accept_rate):
            return None
        self._report(self.suspects)
        return self._fit.threshold(self.false_accept_rate)

    def learn_background(self, X: Any, y: Any) -> Self:
        """Learn from people who are not enrolled, in place of any earlier background.

        One enrolled person is then enough to refuse strangers, and enrolling changes nobody
        else's scores. Background people are never named: the gallery keeps their samples'
        features, and numbers in place of their names.

        Parameters
        ----------
        X : list of samples
            Of five people or more, best each in the conditions that probes will have.
        y : array-like of shape (n_samples,)
            Whose each sample is.

        Returns
        -------
        Gallery
            This gallery.
        """
        entries, columns = self._intake.entries(X, y, self._people)
        people = replace(self._people, columns=columns).with_background(entries)
        if not people.background:
            raise ValueError(f"A background needs {FEWEST_PEOPLE} people who are not enrolled.")
        return self._change_to(people)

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
        added, columns = self._intake.entries(X, y, self._people)
        people = replace(self._people, columns=columns).holding(self._people.entries + added)
        if skip_known:
            people = people.without_repeats(start=len(self._people.entries))
        if n_gone := self.n_background - people.n_background:
            message = f"Enrolled people cannot be in the background, which lost {n_gone} people."
            warnings.warn(message, SkippedDataWarning, stacklevel=2)
        self._report(people.sharing_a_sample)
        return self._change_to(people)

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
        return self._change_to(self._people.without(label))

    def rename(self, old: Label, new: Label) -> Self:
        """Give a person another name. If someone has that name, the two become one person.

        Parameters
        ----------
        old : str or number
            An enrolled person.
        new : str or number

        Returns
        -------
        Gallery
            This gallery.
        """
        return self._change_to(self._people.renamed(old, new))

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
        if not self._people.entries:
            raise ValueError("The gallery is empty. Enrol someone first.")
        X = self._intake.samples(X, self._people)
        scores = np.full((len(X), len(self._people.labels)), -np.inf)
        if probes := self._intake.probes(X, self._people):
            scores[list(probes)] = self._fit.scores(as_input(probes.values()))
        return scores if groups is None else pooled(scores, as_labels(groups, len(X), "group"))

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
        return [
            [Match(labels[i], float(row[i])) for i in np.argsort(-row, kind="stable")[:k]]
            for row in self.scores(X, groups=groups)
        ]

    def accepts(self, scores: Any) -> Any:
        """Whether each score reaches the `threshold`: the rule of `identify` and `verify`."""
        self.check_calibrated()
        return np.asarray(scores) >= self.threshold

    def identify(self, X: Any, *, groups: Any = None) -> list[Label | None]:
        """Name each probe's person, or answer None for a stranger.

        Parameters
        ----------
        X, groups
            As for `scores`.

        Returns
        -------
        list
            The best match's label where its score is accepted, and else None.

        Raises
        ------
        GalleryTooSmallError
            If there is no threshold yet.
        """
        self.check_calibrated()
        scores, labels = self.scores(X, groups=groups), self._people.labels
        answers = zip(scores.argmax(axis=1), self.accepts(scores.max(axis=1)), strict=True)
        return [labels[place] if accepted else None for place, accepted in answers]

    def verify(self, X: Any, claimed: Any, *, groups: Any = None) -> Verdicts:
        """Accept each claim whose score is high enough, whatever other people score.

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

        Raises
        ------
        GalleryTooSmallError
            If there is no threshold yet.
        """
        X = self._intake.samples(X, self._people)
        places = list(map(self._people.place_of, as_labels(claimed, len(X))))
        if groups is not None:
            places = one_claim_each(places, as_labels(groups, len(X), "group"))
        self.check_calibrated()
        scores = self.scores(X, groups=groups)[np.arange(len(places)), places]
        labels = [self._people.labels[place] for place in places]
        return Verdicts(map(Verdict, labels, scores.tolist(), self.accepts(scores).tolist()))

    def check_calibrated(self) -> None:
        """Raise `GalleryTooSmallError`, saying what is needed, if there can be no threshold."""
        if not self._people.entries:
            raise GalleryTooSmallError("The gallery is empty. Enrol someone first.")
        if not self._fit.keeps(self.false_accept_rate):
            raise GalleryTooSmallError(
                "The gallery is too small to calibrate, so it gives ranks only. Refusing strangers "
                f"at a false accept rate of {self.false_accept_rate:g} takes "
                f"{people_needed(self.false_accept_rate)} people, enrolled or as a background; it "
                f"can test {self._fit.n_known}."
            )

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Fit and calibrate, and write the gallery to one file that only its owner can read.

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
        ours = storage.Contents(self._blueprint, self.false_accept_rate, self._fit)
        saved = saving.save(path, ours, self._last_seen, self._n_jobs, overwrite)
        self._fit, self.false_accept_rate = saved.fit, saved.false_accept_rate
        self._remember(path)
        if self._fit.trials:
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
        contents = storage.read(Path(path), n_jobs, verbose)
        try:
            gallery = cls(build(contents.blueprint, n_jobs), contents.false_accept_rate)
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise GalleryFileError(f"{path} is damaged: {error}") from error
        gallery._fit = contents.fit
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
        pipeline = build(describe(pipeline), n_jobs or _n_jobs_of(pipeline))
        gallery = cls(pipeline, false_accept_rate, verbose=verbose)
        gallery._remember(Path(path).resolve())
        return gallery

    @property
    def _people(self) -> People:
        return self._fit.people

    def _change_to(self, people: People) -> Self:
        self._fit = self._fit.for_people(people)
        return self

    def _remember(self, path: Path) -> None:
        people = self._people
        self._last_seen[path] = Base(people.keys, people.background_keys, self.false_accept_rate)

    def _report(self, suspects: list[Pair]) -> None:
        if new := [pair for pair in suspects if {pair, pair[::-1]}.isdisjoint(self._reported)]:
            pairs = "; ".join(f"{first} and {second}" for first, second in new[:10])
            message = (
                f"These seem to be one person, or one has a sample of the other: {pairs}. Merge "
                "them with rename, or remove one and enrol them again."
            )
            warnings.warn(message, SamePersonWarning, stacklevel=3)
            self._reported.update(new)


def _n_jobs_of(pipeline: Any) -> int | None:
    settings = pipeline.get_params().items() if hasattr(pipeline, "get_params") else ()
    return next((value for key, value in settings if key.endswith("n_jobs") and value), None)
