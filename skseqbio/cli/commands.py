"""The commands, with their arguments and help.

To keep ``--help`` quick, a command's implementation is imported only when the command runs.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from skseqbio import __version__
from skseqbio.cli.messages import one_line_messages

_KIND = click.Choice(["gait", "face", "sequence"])
_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING_PATH = click.Path(exists=True, path_type=Path)
_EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

_gallery = click.argument(
    "file", metavar="GALLERY", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
_paths = click.argument("paths", nargs=-1, required=True, type=_EXISTING_PATH)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_kind = click.option(
    "--kind",
    "kind_name",
    type=_KIND,
    help="What the files show. By default, silhouettes are gait, photographs are faces and tables "
    "are sequences. Videos are gait, unless the gallery holds faces.",
)
_label_rule = click.option(
    "--label-rule",
    metavar="REGEX",
    help="Take the person from the file name instead of the folder: '^[^_]+' labels ann_01.png as "
    "ann.",
)
_false_accept_rate = click.option(
    "--false-accept-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="RATE",
    help="The fraction of strangers that may be accepted. By default the gallery's own rate, which "
    "is 0.05 for a new gallery.",
)
_together = click.option(
    "--together", is_flag=True, help="Treat all PATHS as one person, and give a single answer."
)
_rate = click.option(
    "--rate",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="HZ",
    help="For tables: resample to this rate. By default, the most common rate of the files.",
)
_window = click.option(
    "--window",
    metavar="LENGTH",
    help="For tables: cut each file into windows of so many frames (128) or seconds (2.5s).",
)


def _loading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("--columns", metavar="A,B", help="For tables: the columns to read."),
        click.option(
            "--time-unit",
            type=click.Choice(["s", "ms", "us", "ns", "min"]),
            help="For tables: the unit of the time column, if the files do not state it.",
        ),
        click.option("--pattern", metavar="GLOB", help="Use only names that match, e.g. '*/00_*'."),
        click.option("--skip-unreadable", is_flag=True, help="Skip damaged files, and list them."),
        click.option(
            "--jobs", "n_jobs", type=int, metavar="N", help="Processes to use; -1 for every core."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _module(name: str) -> Any:
    return import_module(f"skseqbio.cli.{name}")


class _Commands(click.Group):
    """Lists its commands in the order of their definition, and prints each error as one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with one_line_messages():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_messages():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="skseqbio")
def main() -> None:
    """Recognise people by their walk, their face, or any multivariate time series.

    \b
    Try it with no data:   skseqbio evaluate gait
    Enrol your people:     skseqbio enroll team.gallery people/
    Ask who this is:       skseqbio identify team.gallery clip.mp4
    """


@main.command(short_help="Measure accuracy on your own people.")
@click.argument("kind_name", metavar="gait|face|sequence", type=_KIND)
@click.argument("folder", required=False, type=_EXISTING_FOLDER)
@_loading_options
@_rate
@_window
@_label_rule
@click.option(
    "--folds",
    "max_folds",
    type=click.IntRange(2),
    default=5,
    metavar="N",
    help="The maximum number of folds; 5 by default.",
)
@click.option("--compare", is_flag=True, help="Also run other methods, and test the differences.")
@click.option(
    "--report",
    "report_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write plots, and a CSV file with each probe's rank, to this folder.",
)
@click.option("--open-set", is_flag=True, help="Train on some people; enrol and test on others.")
@click.option("--enrolment", metavar="GLOB", help="With --open-set: the samples to enrol.")
@click.option(
    "--condition-rule",
    metavar="REGEX",
    help="With --open-set: report each condition separately. A sample's condition is the part of "
    "its name that matches, e.g. 'f[nsqb]'.",
)
@_false_accept_rate
@click.option(
    "--split-videos",
    is_flag=True,
    help="Allow samples of one video in both training and testing. This overstates the accuracy.",
)
@_json
def evaluate(**arguments: Any) -> None:
    """Cross-validate the default pipeline on FOLDER, or on generated people if none is given.

    FOLDER has one subfolder per person, which holds their walks (videos, folders of silhouettes,
    .npy or .pkl files), their faces (photographs or videos), or their tables (.csv, .tsv, .txt or
    .npy files).

    \b
    skseqbio evaluate gait
    skseqbio evaluate gait casia_a --pattern '*/00_*' --compare
    skseqbio evaluate gait casia_c --open-set --enrolment '*/fn*' --condition-rule 'f[nsqb]'
    """
    _module("evaluation").evaluate(**arguments)


@main.command(short_help="Add people, or more samples of them, to a gallery.")
@click.argument("file", metavar="GALLERY", type=_FILE)
@click.argument("paths", nargs=-1, type=_EXISTING_PATH)
@click.option("--name", help="Enrol everything in PATHS under this name.")
@click.option(
    "--background",
    type=_EXISTING_FOLDER,
    metavar="FOLDER",
    help="Train on these other people, with one subfolder each, but do not enrol them.",
)
@_label_rule
@_kind
@_false_accept_rate
@_loading_options
@_rate
@_window
@_json
def enroll(**arguments: Any) -> None:
    """Add the walks, faces or tables in PATHS to the file GALLERY, which is created if necessary.

    Each path is a folder with one subfolder per person or, with --name, any file or folder of one
    person. Samples that are already enrolled are not added again. To reject strangers, a gallery
    needs at least five people, either enrolled or as a background.

    \b
    skseqbio enroll team.gallery people/
    skseqbio enroll home.gallery --name Zoë hall.mp4 yard.mp4 --background others/
    """
    _module("enrolment").enroll(**arguments)


@main.command(short_help="Tell who is in videos, silhouettes, photographs or tables.")
@_gallery
@_paths
@click.option(
    "--top", type=click.IntRange(1), default=3, metavar="K", help="Matches to list; 3 by default."
)
@_together
@_false_accept_rate
@_kind
@_loading_options
@_json
def identify(**arguments: Any) -> None:
    """Tell which person of GALLERY each sample in PATHS shows, or that it shows a stranger.

    There is one answer for each face in a photograph, from left to right, and for each person in a
    video. A gallery that is too small to reject strangers only lists the best matches.

    \b
    skseqbio identify team.gallery clip.mp4
    skseqbio identify faces.gallery photos/ --together --json
    """
    _module("recognition").identify(**arguments)


@main.command(short_help="Check whether someone is who they claim to be.")
@_gallery
@click.argument("name")
@_paths
@_together
@_false_accept_rate
@_kind
@_loading_options
@_json
def verify(**arguments: Any) -> None:
    """Check that each sample in PATHS shows the person NAME of GALLERY.

    A photograph or a video of several faces is accepted if NAME is among them. The exit status is 0
    if all samples are accepted, and 3 if any is rejected.

    \b
    skseqbio verify team.gallery Zoë clip.mp4
    """
    _module("recognition").verify(**arguments)


@main.command("list", short_help="Show who is in a gallery.")
@_gallery
@_json
def list_people(**arguments: Any) -> None:
    """Show the people in GALLERY, and how many samples each has."""
    _module("enrolment").list_people(**arguments)


@main.command(short_help="Give a person another name, or merge two names.")
@_gallery
@click.argument("old")
@click.argument("new")
@_json
def rename(**arguments: Any) -> None:
    """Rename the person OLD of GALLERY to NEW. If NEW is already enrolled, the two are merged."""
    _module("enrolment").rename(**arguments)


@main.command(short_help="Erase people from a gallery.")
@_gallery
@click.argument("names", nargs=-1, required=True)
@_json
def remove(**arguments: Any) -> None:
    """Erase the people NAMES from GALLERY, with all their samples."""
    _module("enrolment").remove(**arguments)


@main.command(short_help="Draw what the model sees of a walk, a face or a table.")
@_paths
@click.option(
    "-o",
    "--output",
    type=_FILE,
    default="inspect.png",
    help="Where to draw; inspect.png by default.",
)
@_kind
@_loading_options
@_json
def inspect(**arguments: Any) -> None:
    """Draw the first eight samples in PATHS, as the default pipeline sees them, in a PNG file.

    Look here first when the answers are poor.

    For a walk, it shows one raw mask, the cleaned frames and the frieze pattern. If you name a
    video file, it also shows some frames, with usable figures outlined in green and rejected ones
    in red. For a photograph, it shows a box around each face, and the normalised main face with
    its first fixations.

    \b
    skseqbio inspect clip.mp4 -o clip.png
    """
    _module("inspection").inspect(**arguments)
