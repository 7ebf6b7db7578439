"""``skseqbio identify`` and ``verify``."""

from math import inf
from pathlib import Path
from typing import Any

import click
from sklearn.utils import Bunch

from skseqbio.cli.enrolment import enrolled_label, note_if_uncalibrated
from skseqbio.cli.kinds import kind_for_gallery, kind_of_files
from skseqbio.cli.messages import naming_samples, say, say_json, say_table, shows_progress
from skseqbio.datasets._folders import some
from skseqbio.gallery import Gallery

_REJECTED = 3  # 1 and 2 are taken by errors.


def identify(
    file: Path, top: int, false_accept_rate: float | None, as_json: bool, **reading: Any
) -> None:
    """Name the person in each probe, or call them a stranger."""
    gallery = _open(file, false_accept_rate, reading["n_jobs"])
    probes = _load_probes(file, gallery, **reading)
    with naming_samples(probes.names):
        rankings = gallery.rank(probes.data, top, groups=probes.groups)
    threshold = gallery.threshold
    note_if_uncalibrated(gallery)
    best = [ranking[0].score for ranking in rankings]
    decisions = [None] * len(best) if threshold is None else gallery.accepts(best).tolist()
    answers = [
        {
            "probe": name,
            "person": ranking[0].label if accepted else None,
            "accepted": accepted,
            "ranking": [{"person": label, "score": s} for label, s in ranking if s > -inf],
        }
        for name, ranking, accepted in zip(probes.group_names, rankings, decisions, strict=True)
    ]
    if as_json:
        say_json({"threshold": threshold, "probes": answers, "skipped": probes.skipped})
    else:
        _print_answers(answers, threshold)


def verify(
    file: Path, name: str, false_accept_rate: float | None, as_json: bool, **reading: Any
) -> None:
    """Check that each probe is this person's."""
    gallery = _open(file, false_accept_rate, reading["n_jobs"])
    label = enrolled_label(gallery, name)
    gallery.check_calibrated()
    probes = _load_probes(file, gallery, **reading)
    with naming_samples(probes.names):
        verdicts = gallery.verify(probes.data, label, groups=probes.groups)
    named = list(zip(probes.group_names, verdicts, strict=True))
    if as_json:
        answers = [
            {"probe": p, "score": v.score if v.score > -inf else None, "accepted": v.accepted}
            for p, v in named
        ]
        claim = {"person": label, "accepted": bool(verdicts), "threshold": gallery.threshold}
        say_json(claim | {"probes": answers, "skipped": probes.skipped})
    else:
        rows = [(p, "accepted" if v else "rejected", f"{v.score:z.2f}") for p, v in named]
        say_table([("Probe", f"As {label}", "Score"), *rows], "<<")
        say()
        say(f"A claim needs a score of {gallery.threshold:.2f}.")
    if not verdicts:
        raise click.exceptions.Exit(_REJECTED)


def _open(file: Path, false_accept_rate: float | None, n_jobs: int | None) -> Gallery:
    gallery = Gallery.load(file, n_jobs=n_jobs, verbose=shows_progress())
    gallery.false_accept_rate = false_accept_rate or gallery.false_accept_rate
    return gallery


def _load_probes(
    file: Path,
    gallery: Gallery,
    paths: tuple[Path, ...],
    kind_name: str | None,
    together: bool,
    **reading: Any,
) -> Bunch:
    kind = kind_for_gallery(file, gallery, kind_of_files(paths, kind_name))
    probes = kind.load(paths, gallery, label="", **reading)
    if together:
        probes.groups = [some(path.as_posix() for path in paths)] * len(probes.data)
    probes.group_names = list(dict.fromkeys(map(str, probes.groups)))
    return probes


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
