"""The probes of ``identify`` and ``verify``: one for each person in each file, with its scores."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skseqbio._types import Floats
from skseqbio.cli.kinds import guess_kinds, kind_for_gallery
from skseqbio.cli.messages import naming_samples
from skseqbio.datasets._folders import some
from skseqbio.face import FoundFace
from skseqbio.gallery import Gallery
from skseqbio.gallery.answers import pooled


class Probe(NamedTuple):
    """One person in a file."""

    name: str
    #: What a claim is made about: a whole photograph or video of faces, and else this probe alone.
    scene: str
    scores: Floats  #: Against each enrolled person.
    face: FoundFace | None = None  #: Where the person is first seen.


def read_probes(
    file: Path,
    gallery: Gallery,
    paths: tuple[Path, ...],
    kind_name: str | None,
    together: bool,
    **reading: Any,
) -> tuple[list[Probe], dict[str, str]]:
    """The probes in these paths, and what was left out."""
    kind = kind_for_gallery(file, gallery, guess_kinds(paths, kind_name))
    every_face = kind.name == "face" and not together
    samples = kind.load(paths, gallery, label="", every_face=every_face, **reading)
    with naming_samples(samples.names):
        scores = gallery.scores(samples.data)
    groups = samples.groups.tolist()
    if together:
        groups = [some(path.as_posix() for path in paths)] * len(groups)
    if every_face:
        return _people_in_scenes(gallery, samples.data, groups, scores), samples.skipped
    by_group = zip(dict.fromkeys(groups), pooled(scores, groups), strict=True)
    return [Probe(name, name, row) for name, row in by_group], samples.skipped


def _people_in_scenes(
    gallery: Gallery, faces: list[Any], groups: list[str], scores: Floats
) -> list[Probe]:
    """A probe for each face of a photograph, and for each person of a video.

    A group is named ``file#number``. Groups of one video that get the same name are joined.
    """
    threshold = gallery.threshold
    rows = dict(zip(dict.fromkeys(groups), pooled(scores, groups), strict=True))
    scenes: dict[str, dict[Any, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (face, group) in enumerate(zip(faces, groups, strict=True)):
        is_named = threshold is not None and rows[group].max() >= threshold
        is_filmed = getattr(face, "time", None) is not None
        person = rows[group].argmax() if is_named and is_filmed else group
        scenes[group.rpartition("#")[0]][person].append(index)
    probes = []
    for scene, people in scenes.items():
        for number, indices in enumerate(people.values(), start=1):
            face = faces[indices[0]]
            name = f"{scene}, face {number}" if len(people) > 1 else scene
            row = np.mean(scores[indices], axis=0)
            probes.append(Probe(name, scene, row, face if isinstance(face, FoundFace) else None))
    return probes
