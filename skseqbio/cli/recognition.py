"""``skseqbio identify`` and ``verify``."""

from collections import defaultdict
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from sklearn.utils import Bunch

from skseqbio._types import Floats
from skseqbio.cli.enrolment import enrolled_label, note_if_uncalibrated
from skseqbio.cli.kinds import guess_kinds, kind_for_gallery
from skseqbio.cli.messages import naming_samples, say, say_json, say_table, shows_progress
from skseqbio.datasets._folders import first_few
from skseqbio.face import FaceFinder, FoundFace
from skseqbio.gallery import Gallery
from skseqbio.gallery.gallery import best_matches, pooled

_REJECTED = 3  # The exit statuses 1 and 2 mean errors.


class _Probe(NamedTuple):
    """One person in a file, or in all files with ``--together``."""

    name: str
    #: `verify` gives one verdict per group. The faces of a file share one; other probes do not.
    group: str
    scores: Floats  #: Against each enrolled person.
    face: Any = None  #: The person's first face, if there is one.

    def location(self) -> dict[str, Any]:
        """The JSON keys that say where the face is."""
        if not isinstance(self.face, FoundFace):
            return {}
        return {"file": self.group, "box": self.face.box, "time": self.face.time}


def identify(
    file: Path, top: int, false_accept_rate: float | None, as_json: bool, **options: Any
) -> None:
    """Name the person in each probe, or call them a stranger."""
    gallery = _open(file, false_accept_rate, options["n_jobs"])
    probes, skipped = _score_probes(file, gallery, **options)
    threshold, labels = gallery.threshold, gallery.labels
    note_if_uncalibrated(gallery)
    answers = []
    for probe in probes:
        ranking = best_matches(probe.scores, labels, top)
        accepted = None if threshold is None else ranking[0].score >= threshold
        answer = {
            "probe": probe.name,
            "person": ranking[0].label if accepted else None,
            "accepted": accepted,
            "ranking": [{"person": label, "score": s} for label, s in ranking if s > -inf],
        }
        answers.append(answer | probe.location())
    if as_json:
        say_json({"threshold": threshold, "probes": answers, "skipped": skipped})
    else:
        _print_answers(answers, threshold)


def verify(
    file: Path, name: str, false_accept_rate: float | None, as_json: bool, **options: Any
) -> None:
    """Check that each probe shows this person, possibly among other faces."""
    gallery = _open(file, false_accept_rate, options["n_jobs"])
    label = enrolled_label(gallery, name)
    gallery.check_calibrated()
    probes, skipped = _score_probes(file, gallery, **options)
    column, groups = gallery.labels.index(label), defaultdict(list)
    for probe in probes:
        groups[probe.group].append(probe)
    answers = []
    for group, people in groups.items():
        best = max(people, key=lambda probe: probe.scores[column])
        score, threshold = float(best.scores[column]), gallery.threshold_for(len(people))
        answer = {
            "probe": group,
            "score": score if score > -inf else None,
            "threshold": threshold,
            "accepted": score >= threshold,
        }
        answers.append(answer | best.location())
    accepted = all(answer["accepted"] for answer in answers)
    if as_json:
        claim = {"person": label, "accepted": accepted, "threshold": gallery.threshold}
        say_json(claim | {"probes": answers, "skipped": skipped})
    else:
        _print_verdicts(label, answers)
    if not accepted:
        raise click.exceptions.Exit(_REJECTED)


def _open(file: Path, false_accept_rate: float | None, n_jobs: int | None) -> Gallery:
    gallery = Gallery.load(file, n_jobs=n_jobs, verbose=shows_progress())
    gallery.false_accept_rate = false_accept_rate or gallery.false_accept_rate
    return gallery


def _score_probes(
    file: Path,
    gallery: Gallery,
    paths: tuple[Path, ...],
    kind_name: str | None,
    together: bool,
    **options: Any,
) -> tuple[list[_Probe], dict[str, str]]:
    """Load and score the probes in these paths. Also return what was left out."""
    kind = kind_for_gallery(file, gallery, guess_kinds(paths, kind_name))
    if kind.name == "face" and not together:
        files = kind.load(paths, gallery, label="", every_face=True, **options)
        return _score_every_face(gallery, files), files.skipped
    samples = kind.load(paths, gallery, label="", **options)
    groups = samples.groups.tolist()
    if together:
        groups = [first_few(path.as_posix() for path in paths)] * len(groups)
    with naming_samples(samples.names):
        scores = pooled(gallery.scores(samples.data), groups)
    by_group = zip(dict.fromkeys(groups), scores, strict=True)
    return [_Probe(name, name, row) for name, row in by_group], samples.skipped


def _score_every_face(gallery: Gallery, files: Bunch) -> list[_Probe]:
    """One probe for each face in a photograph, and for each person in a video."""
    no_face = np.full(FaceFinder().size, np.nan)  # It scores -inf, so its file is rejected.
    faces: list[Any] = []
    names, tracks = [], []
    for name, found in zip(files.names.tolist(), files.data, strict=True):
        for own in found.people or [[no_face]]:
            tracks.append((name, found.is_video, range(len(faces), len(faces) + len(own))))
            faces += own
            names += [name] * len(own)
    with naming_samples(names):
        scores = gallery.scores(faces)

    # Someone who returns in a video may have two tracks. Join those that get the same name.
    threshold = gallery.threshold
    by_file: dict[str, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for name, is_video, indices in tracks:
        row = scores[indices].mean(axis=0)
        is_named = is_video and threshold is not None and row.max() >= threshold
        by_file[name][row.argmax() if is_named else indices] += indices
    probes = []
    for name, people in by_file.items():
        for number, rows in enumerate(people.values(), start=1):
            title = f"{name}, face {number}" if len(people) > 1 else name
            probes.append(_Probe(title, name, scores[rows].mean(axis=0), faces[rows[0]]))
    return probes


def _print_verdicts(label: Any, answers: list[dict[str, Any]]) -> None:
    rows = [["Probe", f"As {label}", "Score", "Needed"]]
    for answer in answers:
        verdict = "accepted" if answer["accepted"] else "rejected"
        score = "(no face)" if answer["score"] is None else f"{answer['score']:z.2f}"
        rows.append([answer["probe"], verdict, score, f"{answer['threshold']:.2f}"])
    say_table(rows, "<<")


def _print_answers(answers: list[dict[str, Any]], threshold: float | None) -> None:
    n_ranks = max(len(answer["ranking"]) for answer in answers)
    rows = [["Probe", "Answer", *(f"Rank {rank + 1}" for rank in range(n_ranks))]]
    for answer in answers:
        unnamed = "(ranks only)" if threshold is None else "(stranger)"
        matches = [f"{match['person']} ({match['score']:z.2f})" for match in answer["ranking"]]
        verdict = unnamed if matches else "(no face)"
        if answer["accepted"]:
            # Quote a name with parentheses, so that it cannot be mistaken for "(stranger)".
            person = str(answer["person"])
            verdict = f'"{person}"' if "(" in person else person
        rows.append([answer["probe"], verdict, *matches, *[""] * (n_ranks - len(matches))])
    say_table(rows, "<" * (2 + n_ranks))
    if threshold is not None:
        say()
        say(f"A best score under {threshold:.2f} means a stranger.")
