"""HMM quantities by brute force, sharing no code with the engine."""

from functools import reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp


class Enumerated(NamedTuple):
    log_likelihood: float
    best_score: float
    best_path: np.ndarray
    posteriors: np.ndarray  # (n_frames, n_states)
    moves: np.ndarray  # (n_states, n_states)


def path_log_probability(startprob, transmat, log_emissions, path):
    with np.errstate(divide="ignore"):
        chain = np.log(startprob[path[0]]) + sum(np.log(transmat[move]) for move in pairwise(path))
    return chain + log_emissions[np.arange(len(path)), path].sum()


def enumerate_paths(startprob, transmat, log_emissions):
    n_frames, n_states = log_emissions.shape
    paths = np.array(list(product(range(n_states), repeat=n_frames)))
    with np.errstate(divide="ignore"):
        scores = np.log(startprob[paths[:, 0]])
        scores += np.log(transmat[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    scores += log_emissions[np.arange(n_frames), paths].sum(axis=1)
    chances = np.exp(scores - logsumexp(scores))
    visits = np.eye(n_states)[paths]
    return Enumerated(
        logsumexp(scores),
        scores.max(),
        paths[scores.argmax()],
        np.einsum("p,ptk->tk", chances, visits),
        np.einsum("p,pti,ptj->ij", chances, visits[:, :-1], visits[:, 1:]),
    )


def flatten(layers):
    """Start or transition probabilities of the joint chain."""
    return reduce(np.kron, layers)


def flatten_means(layers):
    return np.array([np.sum(rows, axis=0) for rows in product(*layers)])
