"""The ``skseqbio`` command."""

from skseqbio.cli.commands import main

__all__ = ["main"]
