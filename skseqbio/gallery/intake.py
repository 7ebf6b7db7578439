"""Samples on their way into a gallery: checked, and passed through the stateless steps."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skseqbio._errors import SkippedDataWarning
from skseqbio._mix_ups import refuse_bare_sequence
from skseqbio._samples import ONLY_STREAM, Columns, as_face, as_samples, check_columns, name_samples
from skseqbio._stateless import apply_stateless, split_stateless
from skseqbio.classifiers.absence import with_stand_ins
from skseqbio.gallery.entries import Entry, Parts, as_parts, widths
from skseqbio.gallery.names import as_labels, identity
from skseqbio.gallery.people import People
from skseqbio.recipes.kinds import kind_of
from skseqbio.video.walkers import passers_by


class Intake:
    """A pipeline's leading stateless steps."""

    def __init__(self, pipeline: Any) -> None:
        if not hasattr(pipeline, "get_params") or not is_classifier(pipeline):
            raise ValueError("A gallery needs a classifier, or a Pipeline that ends in one.")
        self._steps, self._takes_faces = split_stateless(pipeline)[0], kind_of(pipeline) == "face"
        if self._takes_faces and not self._steps:
            raise ValueError(
                "This pipeline's first step learns, so a gallery would have to keep the "
                "photographs. Put the face transformers before every step that learns."
            )

    def samples(self, X: Any, people: People) -> list[Any]:
        """The samples of ``X``, unless it is itself one of the sequences that the gallery keeps."""
        _, shape = (people.layout or {}).get(ONLY_STREAM, ("", []))
        if not self._steps and (len(shape) == 2 or shape > [1]):
            refuse_bare_sequence(X, widths(people.layout or {})[ONLY_STREAM])
        return as_samples(X)

    def probes(self, X: list[Any], people: People) -> dict[int, Parts]:
        """The features of each probe, by index, unless it is a scene without a face."""
        _columns(X, people)
        return self._features(X, people, are_probes=True)

    def entries(self, X: Any, y: Any, people: People) -> tuple[list[Entry], Columns]:
        """Samples to keep, without those that do not show their person; and their columns."""
        if np.ndim(y) == 0 and getattr(X, "ndim", 0) == 2 and len(X) > X.shape[1]:
            refuse_bare_sequence(X, X.shape[1])
        X = self.samples(X, people)
        labels, columns = as_labels(y, len(X)), _columns(X, people)
        for index, sample in enumerate(X if self._takes_faces else []):
            picture = as_face(sample, index)
            if np.all(picture == picture[0, 0]):
                raise ValueError(f"X[{index}] is blank: all its pixels are alike.")
        others = passers_by(X, list(map(identity, labels)))
        features = self._features(X, people, are_probes=False)
        absent = [index for index in range(len(X)) if index not in features]
        if {labels[index] for index in absent} - {labels[index] for index in features}:
            raise ValueError(f"No face is in {name_samples(absent)}.")
        for reason, indices in {"No face": absent, "A passer-by": others}.items():
            if indices:
                message = f"{reason} is in {name_samples(indices)}: left out."
                reasons = dict.fromkeys(indices, reason.lower())
                warnings.warn(SkippedDataWarning(message, reasons), stacklevel=3)
        kept = sorted(features.keys() - others)
        return [Entry.of(labels[index], features.pop(index)) for index in kept], columns

    def _features(self, X: list[Any], people: People, *, are_probes: bool) -> dict[int, Parts]:
        samples = as_samples(apply_stateless(self._steps, X, are_probes=are_probes))
        filled, absent = with_stand_ins(samples)
        if len(absent) == len(samples):
            return {}
        features = dict(enumerate(as_parts(filled, people.layout)))
        return {index: features[index] for index in sorted(features.keys() - absent)}


def _columns(X: list[Any], people: People) -> Columns:
    filled, absent = with_stand_ins(X)
    return people.columns if len(absent) == len(X) else check_columns(filled, people.columns)
