"""Check that the first level of a folder holds people."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from ._folders import Source, files_by_folder, matching, some

# CASIA-B's walk folders hold a folder for each view, so by depth alone they pass for people.
_CONDITION_NAME = re.compile(r"(nm|bg|cl)-\d\d")
_FEWEST_PEOPLE_IN_A_SET = 8


@dataclass(frozen=True)
class Layout:
    """How messages describe a kind of data set."""

    samples: str
    expected: str
    if_flat: str = "Pass the folder above it, or put each person's samples in a folder."


def by_person(
    sources: list[Source], root: Path, pattern: str | None, layout: Layout
) -> tuple[list[Source], dict[str, str]]:
    """The matching sources that lie in a person's folder, and a note on each that does not."""
    check_not_empty(sources, root, layout)
    placed = [source for source in sources if len(source.parts) > 1]
    if not placed:
        raise _misplaced(sources, root, layout, f"no person folders. {layout.if_flat}")
    every_level = "/".join("*" * max(len(source.parts) for source in placed))
    doubt = _doubt(placed)
    if doubt and pattern != every_level:
        advice = f"If the first level does name people, pass the pattern {every_level!r}."
        raise _misplaced(placed, root, layout, f"{doubt} {advice}")
    chosen = matching(sources, pattern, root)
    strays = {s.name: "does not fit the layout" for s in chosen if len(s.parts) <= 1}
    return matching(placed, pattern, root), strays


def check_not_empty(sources: list[Source], root: Path, layout: Layout) -> None:
    """Refuse a folder with no samples, and show what it holds instead."""
    if sources:
        return
    others = [f.relative_to(root).as_posix() for _, files in files_by_folder(root) for f in files]
    found = f"only {some(others)}" if others else "no files"
    raise ValueError(
        f"Found no {layout.samples} in {root}: it holds {found}. The layout expected is "
        f"{layout.expected}."
    )


def _misplaced(sources: list[Source], root: Path, layout: Layout, problem: str) -> ValueError:
    found = some((s.frames or [s.path])[0].relative_to(root).as_posix() for s in sources)
    return ValueError(
        f"The layout expected is {layout.expected}, but {root} holds {found}: {problem}"
    )


def _doubt(sources: list[Source]) -> str | None:
    """Why the first level seems not to be people, if so."""
    top = {source.parts[0] for source in sources}
    if len(top) > 1 and all(_CONDITION_NAME.fullmatch(name) for name in top):
        return "the path looks one level too low. Pass the folder above it."
    inner: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        if len(source.parts) > 2:
            inner[source.parts[0]].add(source.parts[1])
    uses = Counter(name for names in inner.values() for name in names)
    # People share the names of their sessions; data sets do not share the names of their people.
    enough = 2 if len(top) == 1 else max(_FEWEST_PEOPLE_IN_A_SET, len(top))
    sets = [
        folder
        for folder, names in inner.items()
        if len(names) >= enough and all(uses[name] == 1 for name in names)
    ]
    if len(top) == 1 and _names_form_a_grid([s.parts[1] for s in sources if not s.frames]):
        sets = list(top)
    if sets:
        return f"the path looks one level too high. Pass its subfolder {sets[0]}."
    return None


def _names_form_a_grid(names: list[str]) -> bool:
    """Whether file names pair several people with the same few conditions, as in ``s01.happy``."""
    pairs = {match.groups() for name in names if (match := re.match(r"([^._ -]+).(.+)", name))}
    people, conditions = ({pair[side] for pair in pairs} for side in (0, 1))
    return min(len(people), len(conditions)) > 2 and len(pairs) > 0.8 * len(people) * len(
        conditions
    )
