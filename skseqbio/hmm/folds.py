"""Leave-one-out log-likelihoods, training only the models that a fold changes."""

import pickle
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from skseqbio._types import Bools, Floats, Ints
from skseqbio.hmm.batch import make_subject
from skseqbio.hmm.emissions import family_of
from skseqbio.hmm.emissions.shared import resolved
from skseqbio.hmm.models import Models
from skseqbio.hmm.scoring import score
from skseqbio.hmm.settings import Settings
from skseqbio.hmm.training import summarise, train_with_shared


def score_left_out(
    sequences: Sequence[Floats],
    owners: Ints,
    settings: Settings,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> tuple[Floats, Bools]:
    """Score each sequence under the models that all the other sequences give.

    A model depends only on its subject and on the shared values. Folds with the same shared values
    therefore have all models in common but the one that loses a sequence.

    Parameters
    ----------
    sequences : sequence of ndarray of shape (n_frames, n_features)
    owners : ndarray of shape (n_sequences,)
        The number of the model that each sequence trains.
    settings : Settings
    n_jobs, verbose
        As in `train`.

    Returns
    -------
    scores : ndarray of shape (n_sequences, n_models)
        Minus infinity for a model that had only the sequence left out.
    converged : ndarray of bool
        One value for each model trained.
    """
    members = [np.flatnonzero(owners == owner) for owner in range(owners.max() + 1)]
    groups = list(members)
    reduced: dict[int, int] = {}  # from a fold to its owner's place in `groups`
    for fold, owner in enumerate(owners):
        if len(members[owner]) > 1:
            reduced[fold] = len(groups)
            groups.append(members[owner][members[owner] != fold])
    subjects = [
        make_subject([sequences[int(i)] for i in group], np.ones(len(group))) for group in groups
    ]
    summaries = summarise(subjects, settings, n_jobs)

    family = family_of(settings)
    folds_by_shared = defaultdict(list)
    shared_values = {}
    for fold, owner in enumerate(owners):
        own = [summaries[reduced[fold]]] if fold in reduced else []
        others = [*summaries[:owner], *own, *summaries[owner + 1 : len(members)]]
        contributions, own_settings = resolved(others, settings)
        shared = family.share(contributions)
        key = pickle.dumps((own_settings.is_cautious, shared))
        folds_by_shared[key].append(fold)
        shared_values[key] = own_settings, shared

    scores = np.empty((len(sequences), len(members)))
    converged = []
    for key, folds in folds_by_shared.items():
        changed = [fold for fold in folds if fold in reduced]
        whole = [o for o in range(len(members)) if (owners[folds] != o).any()]
        chosen = [subjects[place] for place in [*whole, *(reduced[fold] for fold in changed)]]
        models = train_with_shared(chosen, *shared_values[key], n_jobs, verbose)
        converged.append(models.converged)
        if whole:
            probes = [sequences[fold] for fold in folds]
            scores[np.ix_(folds, whole)] = score(models.take(slice(len(whole))), probes, n_jobs)
        scores[folds, owners[folds]] = -np.inf
        for row, fold in enumerate(changed, start=len(whole)):
            scores[fold, owners[fold]] = _score_one(models, row, sequences[fold])
    return scores, np.concatenate(converged)


def _score_one(models: Models, row: int, sequence: Floats) -> float:
    return score(models.take(slice(row, row + 1)), [sequence])[0, 0]
