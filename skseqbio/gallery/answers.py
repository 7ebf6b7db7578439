"""What a gallery answers with."""

from typing import NamedTuple

from skseqbio.gallery.entries import Label


class Match(NamedTuple):
    """An enrolled person, and a probe's score against them."""

    label: Label
    score: float


class Verdict(NamedTuple):
    """The answer to one claim. It is true only if the claim is accepted."""

    label: Label
    score: float
    accepted: bool

    def __bool__(self) -> bool:
        return self.accepted


class Verdicts(list[Verdict]):
    """A list that is true only if every claim is accepted, so ``if verify(...)`` is safe."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self)
