"""Faces as sequences: find the face, normalise it, cut it into windows and encode those."""

from skseqbio.face.finder import FaceFinder, FoundFace
from skseqbio.face.normalize import FaceNormalizer, align_eyes
from skseqbio.face.patches import PatchDCT, PatchHaar, PatchPixels
from skseqbio.face.saliency import saliency_map
from skseqbio.face.scan import RasterScan, SaliencyScanpath

__all__ = [
    "FaceFinder",
    "FaceNormalizer",
    "FoundFace",
    "PatchDCT",
    "PatchHaar",
    "PatchPixels",
    "RasterScan",
    "SaliencyScanpath",
    "align_eyes",
    "saliency_map",
]
