"""Classifiers with one hidden Markov model for each class."""

from skseqbio.classifiers.embedding import LikelihoodEmbedding
from skseqbio.classifiers.factorial import FactorialHMMClassifier
from skseqbio.classifiers.parallel import ParallelHMMClassifier
from skseqbio.classifiers.plain import HMMClassifier

__all__ = [
    "FactorialHMMClassifier",
    "HMMClassifier",
    "LikelihoodEmbedding",
    "ParallelHMMClassifier",
]
