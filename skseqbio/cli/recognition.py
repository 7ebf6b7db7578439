"""``skseqbio identify`` and ``verify``."""

from math import inf
from pathlib import Path
from typing import Any

import click
from sklearn.utils import Bunch

from skseqbio.cli import options
from skseqbio.cli.enrolment import enrolled_label, note_if_uncalibrated
from skseqbio.cli.kinds import kind_for_gallery, kind_of_files
from skseqbio.cli.messages import naming_samples, say, say_json, say_table, shows_progress
from skseqbio.gallery import Gallery

_REJECTED = 3  # 1 and 2 are taken by errors.


@click.command(short_help="Tell who is in videos, silhouettes or face images.")
@options.existing_gallery
@options.paths
@click.option(
    "--top", type=click.IntRange(1), default=3, metavar="K", help="People to list; 3 by default."
)
@options.false_accept_rate
@options.kind
@options.reading
@options.as_json
def identify(
    file: Path,
    paths: tuple[Path, ...],
    top: int,
    false_accept_rate: float | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Name the person of GALLERY in each walk or face in PATHS, or call them a stranger.

    A gallery that is too small to refuse strangers only ranks its people.

    \b
    skseqbio identify team.gallery clip.mp4
    skseqbio identify faces.gallery photos/ --top 5 --json
    """
    gallery = _open(file, false_accept_rate, reading["n_jobs"])
    probes = _load_probes(file, gallery, paths, **reading)
    with naming_samples(probes.names):
        rankings = gallery.rank(probes.data, top)
    threshold = gallery.threshold
    note_if_uncalibrated(gallery)
    answers: list[dict[str, Any]] = []
    for name, ranking in zip(probes.names, rankings, strict=True):
        accepted = None if threshold is None else ranking[0].score >= threshold
        answers.append(
            {
                "probe": name,
                "person": ranking[0].label if accepted else None,
                "accepted": accepted,
                "ranking": [
                    {"person": label, "score": score} for label, score in ranking if score > -inf
                ],
            }
        )
    if as_json:
        say_json({"threshold": threshold, "probes": answers, "skipped": probes.skipped})
    else:
        _print_answers(answers, threshold)


@click.command(short_help="Check whether someone is who they claim to be.")
@options.existing_gallery
@click.argument("name")
@options.paths
@options.false_accept_rate
@options.kind
@options.reading
@options.as_json
def verify(
    file: Path,
    name: str,
    paths: tuple[Path, ...],
    false_accept_rate: float | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Check that each walk or face in PATHS is the person NAME of GALLERY.

    The exit status is 0 if all are accepted, and 3 if any is rejected.

    \b
    skseqbio verify team.gallery Zoë clip.mp4
    """
    gallery = _open(file, false_accept_rate, reading["n_jobs"])
    label = enrolled_label(gallery, name)
    gallery.check_calibrated()
    probes = _load_probes(file, gallery, paths, **reading)
    with naming_samples(probes.names):
        verdicts = list(zip(probes.names, gallery.verify(probes.data, label), strict=True))
    accepted = all(verdict.accepted for _, verdict in verdicts)
    if as_json:
        answers = [
            {"probe": p, "score": v.score if v.score > -inf else None, "accepted": v.accepted}
            for p, v in verdicts
        ]
        claim = {"person": label, "accepted": accepted, "threshold": gallery.threshold}
        say_json(claim | {"probes": answers, "skipped": probes.skipped})
    else:
        rows = [(p, "accepted" if v else "rejected", f"{v.score:z.2f}") for p, v in verdicts]
        say_table([("Probe", f"As {label}", "Score"), *rows], "<<>")
        say()
        say(f"A claim needs a score of {gallery.threshold:.2f}, and nobody else to score higher.")
    if not accepted:
        raise click.exceptions.Exit(_REJECTED)


def _open(file: Path, false_accept_rate: float | None, n_jobs: int | None) -> Gallery:
    gallery = Gallery.load(file, n_jobs=n_jobs, verbose=shows_progress())
    gallery.false_accept_rate = false_accept_rate or gallery.false_accept_rate
    return gallery


def _load_probes(
    file: Path, gallery: Gallery, paths: tuple[Path, ...], kind_name: str | None, **reading: Any
) -> Bunch:
    kind = kind_for_gallery(file, gallery.pipeline, kind_of_files(paths, kind_name))
    return kind.load(paths, label="", **reading)


def _print_answers(answers: list[dict[str, Any]], threshold: float | None) -> None:
    n_ranks = max(len(answer["ranking"]) for answer in answers)
    rows = [["Probe", "Answer", *(f"Rank {rank + 1}" for rank in range(n_ranks))]]
    for answer in answers:
        refusal = "(ranks only)" if threshold is None else "(stranger)"
        matches = [f"{match['person']} ({match['score']:z.2f})" for match in answer["ranking"]]
        if not matches:
            refusal, matches = "(no face)", [""] * n_ranks
        rows.append(
            [answer["probe"], answer["person"] if answer["accepted"] else refusal, *matches]
        )
    say_table(rows, "<" * (2 + n_ranks))
    if threshold is not None:
        say()
        say(f"A best score under {threshold:.2f} means a stranger.")
