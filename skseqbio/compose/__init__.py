"""Transformers that build on other transformers."""

from skseqbio.compose.frame_wise import FrameWise
from skseqbio.compose.stream_union import StreamUnion

__all__ = ["FrameWise", "StreamUnion"]
