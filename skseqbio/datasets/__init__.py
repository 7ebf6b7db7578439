"""Load walks, faces and sequences from files, or generate them."""

from skseqbio._errors import (
    NoWalkerError,
    OutOfRangeWarning,
    SamplingRateWarning,
    SkippedDataWarning,
    UnreadableFileError,
)
from skseqbio.datasets.duplicates import find_duplicates
from skseqbio.datasets.face_files import extract_faces, load_faces
from skseqbio.datasets.generated.faces import make_faces
from skseqbio.datasets.generated.signatures import make_signatures
from skseqbio.datasets.generated.walkers import make_walkers
from skseqbio.datasets.long_table import sequences_from_table
from skseqbio.datasets.packed_walk import PackedWalk
from skseqbio.datasets.sequence_files import load_sequences
from skseqbio.datasets.silhouette_files import load_silhouettes
from skseqbio.datasets.videos import extract_walks, load_videos
from skseqbio.datasets.windows import cut_windows

__all__ = [
    "NoWalkerError",
    "OutOfRangeWarning",
    "PackedWalk",
    "SamplingRateWarning",
    "SkippedDataWarning",
    "UnreadableFileError",
    "cut_windows",
    "extract_faces",
    "extract_walks",
    "find_duplicates",
    "load_faces",
    "load_sequences",
    "load_silhouettes",
    "load_videos",
    "make_faces",
    "make_signatures",
    "make_walkers",
    "sequences_from_table",
]
