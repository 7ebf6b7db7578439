"""Load walks and faces from files, or generate them."""

from skseqbio._errors import NoWalkerError, SkippedDataWarning, UnreadableFileError
from skseqbio.datasets.duplicates import find_duplicates
from skseqbio.datasets.face_files import load_faces
from skseqbio.datasets.faces import make_faces
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.datasets.silhouette_files import load_silhouettes
from skseqbio.datasets.videos import extract_walks, load_videos
from skseqbio.datasets.walkers import make_walkers

__all__ = [
    "NoWalkerError",
    "PackedWalk",
    "SkippedDataWarning",
    "UnreadableFileError",
    "extract_walks",
    "find_duplicates",
    "load_faces",
    "load_silhouettes",
    "load_videos",
    "make_faces",
    "make_walkers",
]
