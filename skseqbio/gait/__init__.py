"""From silhouettes of a walk to sequences of features."""

from skseqbio.gait.cleaning import SilhouetteCleaner
from skseqbio.gait.cycles import Cycles, estimate_period, split_cycles
from skseqbio.gait.features import (
    FDEITransformer,
    FriezeTransformer,
    GaitEnergyImage,
    MotionImages,
    WaveletApprox,
)
from skseqbio.gait.outline import EdgeFrieze, StanceHarmonics
from skseqbio.gait.posture import BodyBand, WalkStraightener
from skseqbio.gait.tracking import has_walker
from skseqbio.gait.whitening import WalkWhitener

__all__ = [
    "BodyBand",
    "Cycles",
    "EdgeFrieze",
    "FDEITransformer",
    "FriezeTransformer",
    "GaitEnergyImage",
    "MotionImages",
    "SilhouetteCleaner",
    "StanceHarmonics",
    "WalkStraightener",
    "WalkWhitener",
    "WaveletApprox",
    "estimate_period",
    "has_walker",
    "split_cycles",
]
