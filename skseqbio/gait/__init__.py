"""From silhouettes of a walk to sequences of features."""

from skseqbio.gait.cleaning import SilhouetteCleaner
from skseqbio.gait.cycles import Cycles, estimate_period, split_cycles
from skseqbio.gait.energy import FDEITransformer, GaitEnergyImage
from skseqbio.gait.features import FriezeTransformer, WaveletApprox
from skseqbio.gait.tracking import has_walker

__all__ = [
    "Cycles",
    "FDEITransformer",
    "FriezeTransformer",
    "GaitEnergyImage",
    "SilhouetteCleaner",
    "WaveletApprox",
    "estimate_period",
    "has_walker",
    "split_cycles",
]
