"""Enrolment, the refusal of strangers, and the saved file."""

from skseqbio.gallery.answers import Match, Verdict
from skseqbio.gallery.errors import GalleryFileError, GalleryTooSmallError
from skseqbio.gallery.gallery import Gallery

__all__ = ["Gallery", "GalleryFileError", "GalleryTooSmallError", "Match", "Verdict"]
