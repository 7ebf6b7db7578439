"""Enrolment, the refusal of strangers, and the saved file."""

from skseqbio.gallery.decisions import Match, Verdict
from skseqbio.gallery.errors import GalleryFileError, GalleryTooSmallError, SamePersonWarning
from skseqbio.gallery.gallery import Gallery

__all__ = [
    "Gallery",
    "GalleryFileError",
    "GalleryTooSmallError",
    "Match",
    "SamePersonWarning",
    "Verdict",
]
