"""Tell whose each file is, and refuse a folder whose first level is not people."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from skseqbio._errors import LayoutError
from skseqbio.datasets._folders import Source, files_by_folder, matching, some

LabelRule = str | Callable[[str], str]

# CASIA-B's walk folders hold a folder for each view, so by depth alone they pass for people.
_CONDITION_NAME = re.compile(r"(nm|bg|cl)-\d\d")
_FEWEST_PEOPLE_IN_A_SET = 8


@dataclass(frozen=True)
class Layout:
    """How messages describe a kind of data set."""

    samples: str
    expected: str
    takes_label_rule: bool = False


def labelled(
    sources: list[Source],
    root: Path,
    pattern: str | None,
    layout: Layout,
    rule: LabelRule | None = None,
) -> tuple[list[Source], list[str], dict[str, str]]:
    """The matching sources, their labels, and a note on each that lies in no person's folder."""
    check_not_empty(sources, root, layout)
    if rule is not None:
        chosen = matching(sources, pattern, root)
        return chosen, [label_of(source.path.name, rule) for source in chosen], {}
    placed = [source for source in sources if len(source.parts) > 1]
    if not placed:
        raise _misplaced(sources, root, layout, _missing_level(sources[0], layout))
    every_level = "/".join("*" * max(len(source.parts) for source in placed))
    doubt = _doubt(placed)
    if doubt and pattern != every_level:
        advice = f"If the first level does name people, pass the pattern {every_level!r}."
        raise _misplaced(placed, root, layout, f"{doubt} {advice}")
    chosen = matching(sources, pattern, root)
    strays = {s.name: "does not fit the layout" for s in chosen if len(s.parts) <= 1}
    chosen = matching(placed, pattern, root)
    return chosen, [source.parts[0] for source in chosen], strays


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


def label_of(name: str, rule: LabelRule) -> str:
    """The label that a rule finds in a file's name."""
    if callable(rule):
        label = rule(name)
    else:
        try:
            match = re.search(rule, name)
        except re.error as error:
            raise ValueError(
                f"The label rule {rule!r} is no regular expression: {error}."
            ) from None
        label = match.group(min(1, match.re.groups)) if match else ""
    if label is None or label == "":
        raise ValueError(f"The label rule {rule!r} finds no label in the name {name}.")
    return str(label)


def _misplaced(sources: list[Source], root: Path, layout: Layout, problem: str) -> LayoutError:
    found = some((s.frames or [s.path])[0].relative_to(root).as_posix() for s in sources)
    return LayoutError(
        f"The layout expected is {layout.expected}, but {root} holds {found}: {problem}"
    )


def _missing_level(source: Source, layout: Layout) -> str:
    if source.frames:
        return "a level is missing. Pass the folder above it, or give each walk its own folder."
    advice = "no person folders. Pass the folder above it, or give each person a folder."
    if layout.takes_label_rule:
        advice += " If the file names tell the person, pass a label rule such as '^[^._]+'."
    return advice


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
