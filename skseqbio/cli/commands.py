"""Each command's arguments and help. Its work is imported only when it runs."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from skseqbio.cli import options

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _work(module: str) -> Any:
    return import_module(f"skseqbio.cli.{module}")


@click.command(short_help="Measure accuracy on your own people.")
@click.argument("kind_name", metavar="gait|face|sequence", type=options.KIND_NAMES)
@click.argument("folder", required=False, type=_FOLDER)
@options.reading
@options.timing
@options.label_rule
@click.option(
    "--folds",
    "most_folds",
    type=click.IntRange(2),
    default=5,
    metavar="N",
    help="The most folds to use; 5 by default.",
)
@click.option("--compare", is_flag=True, help="Also run other methods, and test the differences.")
@click.option(
    "--report",
    "report_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write figures, and a CSV of each probe's rank, to this folder.",
)
@click.option("--open-set", is_flag=True, help="Learn on some people, and enrol and probe others.")
@click.option("--enrolment", metavar="GLOB", help="With --open-set: the samples to enrol.")
@click.option(
    "--condition-rule",
    metavar="REGEX",
    help="With --open-set: report by the part of each name that this finds, as 'f[nsqb]'.",
)
@options.false_accept_rate
@click.option(
    "--split-videos",
    is_flag=True,
    help="Test on a video's samples after training on its others, which flatters the figures.",
)
@options.as_json
def evaluate(**arguments: Any) -> None:
    """Cross-validate a recipe on FOLDER, or without one on generated people.

    FOLDER has a subfolder for each person, which holds their walks (videos, folders of
    silhouettes, .npy or .pkl files), their faces (photographs or videos), or their tables (.csv,
    .tsv, .txt, .npy).

    \b
    skseqbio evaluate gait
    skseqbio evaluate gait casia_a --pattern '*/00_*' --compare
    skseqbio evaluate gait casia_c --open-set --enrolment '*/fn*' --condition-rule 'f[nsqb]'
    """
    _work("evaluation").evaluate(**arguments)


@click.command(short_help="Add people, or more samples of them, to a gallery.")
@click.argument("file", metavar="GALLERY", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--name", help="Everything in PATHS is this one person.")
@click.option(
    "--background",
    type=_FOLDER,
    metavar="FOLDER",
    help="Learn from these people, a subfolder each. They are never named.",
)
@options.label_rule
@options.kind
@options.false_accept_rate
@options.reading
@options.timing
@options.as_json
def enroll(**arguments: Any) -> None:
    """Add the walks, faces or tables in PATHS to the file GALLERY, which is created if need be.

    A path is a folder with a subfolder for each person or, with --name, any file or folder of one
    person. Samples that are already enrolled are not added again. To refuse strangers, a gallery
    needs five people, enrolled or as a background.

    \b
    skseqbio enroll team.gallery people/
    skseqbio enroll home.gallery --name Zoë hall.mp4 yard.mp4 --background others/
    """
    _work("enrolment").enroll(**arguments)


@click.command(short_help="Tell who is in videos, silhouettes, photographs or tables.")
@options.existing_gallery
@options.paths
@click.option(
    "--top", type=click.IntRange(1), default=3, metavar="K", help="People to list; 3 by default."
)
@options.together
@options.false_accept_rate
@options.kind
@options.reading
@options.as_json
def identify(**arguments: Any) -> None:
    """Name the person of GALLERY in each probe in PATHS, or call them a stranger.

    A photograph gets one answer for each face, from left to right, and a video one for each person.
    A gallery that is too small to refuse strangers only ranks its people.

    \b
    skseqbio identify team.gallery clip.mp4
    skseqbio identify faces.gallery photos/ --together --json
    """
    _work("recognition").identify(**arguments)


@click.command(short_help="Check whether someone is who they claim to be.")
@options.existing_gallery
@click.argument("name")
@options.paths
@options.together
@options.false_accept_rate
@options.kind
@options.reading
@options.as_json
def verify(**arguments: Any) -> None:
    """Check that each probe in PATHS is the person NAME of GALLERY.

    A photograph or a video of several faces is accepted if NAME is among them. The exit status is 0
    if all are accepted, and 3 if any is rejected.

    \b
    skseqbio verify team.gallery Zoë clip.mp4
    """
    _work("recognition").verify(**arguments)


@click.command("list", short_help="Show who is in a gallery.")
@options.existing_gallery
@options.as_json
def list_people(**arguments: Any) -> None:
    """Show the people in GALLERY, and how many samples each has."""
    _work("enrolment").list_people(**arguments)


@click.command(short_help="Give a person another name, or merge two names.")
@options.existing_gallery
@click.argument("old")
@click.argument("new")
@options.as_json
def rename(**arguments: Any) -> None:
    """Call the person OLD of GALLERY by the name NEW. If NEW is enrolled, the two are merged."""
    _work("enrolment").rename(**arguments)


@click.command(short_help="Erase people from a gallery.")
@options.existing_gallery
@click.argument("names", nargs=-1, required=True)
@options.as_json
def remove(**arguments: Any) -> None:
    """Erase the people NAMES from GALLERY, with all their samples."""
    _work("enrolment").remove(**arguments)


@click.command(short_help="Draw what the model sees of a walk, a face or a table.")
@options.paths
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="inspect.png",
    help="The PNG file to write; inspect.png by default.",
)
@options.kind
@options.reading
@options.as_json
def inspect(**arguments: Any) -> None:
    """Draw the first eight samples in PATHS as the recipe sees them.

    A walk is shown as one raw mask, cleaned frames and its frieze; a photograph with a box around
    each face, and its main face normalised and with its first fixations. A video of walks that is
    named also shows some frames, with whole people outlined in green and what was refused in red.
    Look here first when answers are poor.

    \b
    skseqbio inspect clip.mp4 -o clip.png
    """
    _work("inspection").inspect(**arguments)


COMMANDS = [evaluate, enroll, identify, verify, list_people, rename, remove, inspect]
