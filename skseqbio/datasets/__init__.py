"""Load walks and faces from files, or generate them."""

from ._errors import SkippedDataWarning, UnreadableFileError
from .duplicates import find_duplicates
from .face_files import load_faces
from .faces import make_faces
from .packed_walk import PackedWalk
from .silhouette_files import load_silhouettes
from .walkers import make_walkers

__all__ = [
    "PackedWalk",
    "SkippedDataWarning",
    "UnreadableFileError",
    "find_duplicates",
    "load_faces",
    "load_silhouettes",
    "make_faces",
    "make_walkers",
]
