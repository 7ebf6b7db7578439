"""Group the faces of a video by person, and keep a few sharp, distinct faces of each."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from skimage.measure import blur_effect

from skseqbio._types import Floats
from skseqbio.face import FoundFace
from skseqbio.video import Box

MAX_FACES_KEPT = 5  # Per person.

# Thresholds on the cosine similarity of two faces' vectors.
_SAME_PERSON = 0.7  # Different people hardly ever reach this.
_SAME_PERSON_IN_PLACE = 0.62  # 1% of them reach this, so the face must also be where the other was,
_RECENT_SECONDS = 1.0  # at most this long before.
_DUPLICATE = 0.88  # A face this similar to one that is kept adds nothing.
_MIN_SHARPNESS = 0.85  # Of the person's sharpest face. Less keeps more faces, but blurred ones too.


class Sighting(NamedTuple):
    """A face in one frame, with a vector of unit length that describes it."""

    face: FoundFace
    time: float
    vector: Floats
    sharpness: float


@dataclass(eq=False)
class Track:
    """One person's faces."""

    kept: list[Sighting]  #: The sharpest sightings that differ from each other.
    latest: Sighting
    start: tuple[float, int]  #: The time and the left edge of the first sighting.
    n_frames: int = 0
    #: The face's width, summed over the frames: how much of the video is of this person.
    prominence: float = 0.0
    #: The numbers of the tracks that were in a frame with this one, and so are other people.
    companions: set[int] = field(default_factory=set)

    @property
    def faces(self) -> list[FoundFace]:
        """The clearest distinct faces, in order of time."""
        min_sharpness = _MIN_SHARPNESS * max(sighting.sharpness for sighting in self.kept)
        by_time = sorted(self.kept, key=lambda sighting: sighting.time)
        return [sighting.face for sighting in by_time if sighting.sharpness >= min_sharpness]

    @property
    def vectors(self) -> Floats:
        """The vectors with which a new face is compared."""
        return np.array([sighting.vector for sighting in [*self.kept, self.latest]])

    def margin(self, sighting: Sighting) -> float:
        """A sighting's similarity minus the threshold, which is positive if it is this person."""
        is_recent = sighting.time - self.latest.time <= _RECENT_SECONDS
        is_in_place = is_recent and (Box(*sighting.face.box) & Box(*self.latest.face.box)).area > 0
        similarity = float((self.vectors @ sighting.vector).max())
        return similarity - (_SAME_PERSON_IN_PLACE if is_in_place else _SAME_PERSON)

    def add(self, sighting: Sighting) -> None:
        self.latest = sighting
        self.n_frames += 1
        self.prominence += sighting.face.box[2]
        self.kept = _sharpest_distinct([*self.kept, sighting])

    def absorb(self, other: "Track") -> None:
        """Merge in a later track that has turned out to be of this person."""
        self.n_frames += other.n_frames
        self.prominence += other.prominence
        self.companions |= other.companions
        self.kept = _sharpest_distinct(self.kept + other.kept)


def follow_faces(frames: Iterable[tuple[float, list[FoundFace], Floats]]) -> list[Track]:
    """Group faces by person, from each frame's time, faces and their vectors of unit length.

    A face that is seen in only one frame is dropped as a blur or a mistake, unless all are.
    """
    tracks: dict[int, Track] = {}
    numbers = count()
    for time, faces, vectors in frames:
        sightings = [
            Sighting(face, time, vector, 1 - blur_effect(face.image))
            for face, vector in zip(faces, vectors, strict=True)
        ]
        owners = _assign(sightings, tracks)
        for index, sighting in enumerate(sightings):
            if index not in owners:
                owners[index] = next(numbers)
                tracks[owners[index]] = Track([], sighting, (time, sighting.face.box[0]))
            tracks[owners[index]].add(sighting)
        for number in owners.values():
            tracks[number].companions.update(owners.values())
        if sightings:
            tracks = {
                number: track
                for number, track in tracks.items()
                if track.n_frames > 1 or time - track.latest.time <= _RECENT_SECONDS
            }
    people = _merged(tracks)
    return [track for track in people if track.n_frames > 1] or people


def _assign(sightings: list[Sighting], tracks: dict[int, Track]) -> dict[int, int]:
    """Match a frame's sightings to different tracks, as {index of sighting: number of track}."""
    margins = np.array([[track.margin(one) for track in tracks.values()] for one in sightings])
    margins, numbers = margins.reshape(len(sightings), len(tracks)).clip(0), list(tracks)
    pairs = zip(*linear_sum_assignment(margins, maximize=True), strict=True)
    return {int(row): numbers[column] for row, column in pairs if margins[row, column] > 0}


def _merged(tracks: dict[int, Track]) -> list[Track]:
    """Join the tracks of a person who left, and was not recognised at once on returning."""
    people: list[Track] = []
    for number, track in tracks.items():
        apart = [person for person in people if number not in person.companions]
        similarities = [(person.vectors @ track.vectors.T).max() for person in apart]
        if max(similarities, default=0) > _SAME_PERSON:
            apart[np.argmax(similarities)].absorb(track)
        else:
            people.append(track)
    return people


def _sharpest_distinct(sightings: list[Sighting]) -> list[Sighting]:
    kept: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda sighting: -sighting.sharpness):
        if all(sighting.vector @ other.vector < _DUPLICATE for other in kept):
            kept.append(sighting)
    return kept[:MAX_FACES_KEPT]
