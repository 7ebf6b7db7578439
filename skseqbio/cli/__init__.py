"""The ``skseqbio`` command."""

from typing import Any

import click

from skseqbio import __version__
from skseqbio.cli.commands import COMMANDS
from skseqbio.cli.messages import one_line_messages

__all__ = ["main"]


class _Commands(click.Group):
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
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="skseqbio")
def main() -> None:
    """Tell who someone is from their walk, their face, or any table of numbers in time.

    \b
    Try it with no data:   skseqbio evaluate gait
    Enrol your people:     skseqbio enroll team.gallery people/
    Ask who this is:       skseqbio identify team.gallery clip.mp4
    """
