"""``skseqbio identify`` and ``verify``."""

from collections import defaultdict
from math import inf
from pathlib import Path
from typing import Any

import click

from skseqbio.cli.enrolment import enrolled_label, note_if_uncalibrated
from skseqbio.cli.messages import say, say_json, say_table, shows_progress
from skseqbio.cli.probes import Probe, read_probes
from skseqbio.gallery import Gallery
from skseqbio.gallery.answers import best_matches

_REJECTED = 3  # 1 and 2 are taken by errors.


def identify(
    file: Path, top: int, false_accept_rate: float | None, as_json: bool, **reading: Any
) -> None:
    """Name the person in each probe, or call them a stranger."""
    gallery = _open(file, false_accept_rate, reading["n_jobs"])
    probes, skipped = read_probes(file, gallery, **reading)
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
        answers.append(answer | _place(probe))
    if as_json:
        say_json({"threshold": threshold, "probes": answers, "skipped": skipped})
    else:
        _print_answers(answers, threshold)


def verify(
    file: Path, name: str, false_accept_rate: float | None, as_json: bool, **reading: Any
) -> None:
    """Check that each probe is this person's, or shows them among other faces."""
    gallery = _open(file, false_accept_rate, reading["n_jobs"])
    label = enrolled_label(gallery, name)
    gallery.check_calibrated()
    probes, skipped = read_probes(file, gallery, **reading)
    column, scenes = gallery.labels.index(label), defaultdict(list)
    for probe in probes:
        scenes[probe.scene].append(probe)
    answers = []
    for scene, people in scenes.items():
        best = max(people, key=lambda probe: probe.scores[column])
        score, threshold = float(best.scores[column]), gallery.threshold_for(len(people))
        answer = {
            "probe": scene,
            "score": score if score > -inf else None,
            "threshold": threshold,
            "accepted": score >= threshold,
        }
        answers.append(answer | _place(best))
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


def _place(probe: Probe) -> dict[str, Any]:
    """Where a probe's face is, if it is one."""
    face = probe.face
    return {} if face is None else {"file": probe.scene, "box": face.box, "time": face.time}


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
        refusal = "(ranks only)" if threshold is None else "(stranger)"
        matches = [f"{match['person']} ({match['score']:z.2f})" for match in answer["ranking"]]
        verdict = refusal if matches else "(no face)"
        if answer["accepted"]:
            verdict = _unlike_a_refusal(str(answer["person"]))
        rows.append([answer["probe"], verdict, *matches, *[""] * (n_ranks - len(matches))])
    say_table(rows, "<" * (2 + n_ranks))
    if threshold is not None:
        say()
        say(f"A best score under {threshold:.2f} means a stranger.")


def _unlike_a_refusal(name: str) -> str:
    """Refusals are printed in parentheses, so a name that has any is printed in quotes."""
    return f'"{name}"' if "(" in name else name
