"""Classifiers of sequences: with one hidden Markov model for all classes, or one for each."""

from skseqbio.classifiers.cosine import CosineClassifier
from skseqbio.classifiers.embedding import LikelihoodEmbedding
from skseqbio.classifiers.factorial import FactorialHMMClassifier
from skseqbio.classifiers.parallel import ParallelHMMClassifier
from skseqbio.classifiers.plain import HMMClassifier
from skseqbio.classifiers.shared import Explanation, SharedHMMClassifier
from skseqbio.classifiers.single import HMM, Forecast
from skseqbio.classifiers.stances import StanceClassifier
from skseqbio.classifiers.streaming import ScoreStream, StateStream
from skseqbio.classifiers.supervector import HMMSupervector

__all__ = [
    "HMM",
    "CosineClassifier",
    "Explanation",
    "FactorialHMMClassifier",
    "Forecast",
    "HMMClassifier",
    "HMMSupervector",
    "LikelihoodEmbedding",
    "ParallelHMMClassifier",
    "ScoreStream",
    "SharedHMMClassifier",
    "StanceClassifier",
    "StateStream",
]
