"""Enrolment, the refusal of strangers, and the saved file.

    samples → stateless steps → stored features → learned steps → score → threshold

`samples` and `people` hold what is enrolled. `cosine_scores`, `lead_scores` and `calibration` hold
what is learned from it, and `storage` saves both.
"""

from skseqbio.gallery.answers import Match, Verdict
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
