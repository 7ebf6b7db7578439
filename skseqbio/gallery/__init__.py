"""Enrol people, recognise them, refuse strangers, and save all of it in one file.

    samples → stateless steps → stored features → learned steps → score → threshold

`preprocessing` turns samples into the features that `people` stores. From those, `scorers` learns
the scores and `calibration` the threshold. `storage` reads and writes the file.
"""

from skseqbio.gallery.calibration import GalleryTooSmallError
from skseqbio.gallery.gallery import Gallery, Match, SamePersonWarning, Verdict
from skseqbio.gallery.people import GalleryFileError

__all__ = [
    "Gallery",
    "GalleryFileError",
    "GalleryTooSmallError",
    "Match",
    "SamePersonWarning",
    "Verdict",
]
