"""Classifiers of sequences: with one hidden Markov model for all classes, or one for each."""

from skseqbio.classifiers.cosine import CosineClassifier
from skseqbio.classifiers.embedding import LikelihoodEmbedding
from skseqbio.classifiers.factorial import FactorialHMMClassifier
from skseqbio.classifiers.parallel import ParallelHMMClassifier
from skseqbio.classifiers.plain import HMMClassifier
from skseqbio.classifiers.shared import Explanation, SharedHMMClassifier
from skseqbio.classifiers.stances import StanceClassifier
from skseqbio.classifiers.supervector import HMMSupervector

__all__ = [
    "CosineClassifier",
    "Explanation",
    "FactorialHMMClassifier",
    "HMMClassifier",
    "HMMSupervector",
    "LikelihoodEmbedding",
    "ParallelHMMClassifier",
    "SharedHMMClassifier",
    "StanceClassifier",
]
