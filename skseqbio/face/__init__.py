"""Faces as sequences: find, normalise, scan, and code the windows."""

from skseqbio.face.align import align_eyes
from skseqbio.face.finder import FaceFinder, FoundFace
from skseqbio.face.normalize import FaceNormalizer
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
