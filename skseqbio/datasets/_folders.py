"""Find the files of a data set, label them and read them.

Every loader, and the command line, goes through `load_files`. They differ only in which files they
look for, and in how they read one.
"""

import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import Bunch
from tqdm.auto import tqdm

from skseqbio._errors import LayoutError, SkippedDataWarning, UnreadableFileError
from skseqbio.hmm.workers import results_as

LabelRule = str | Callable[[str], str]

_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
# CASIA-B's walk folders hold a folder per camera angle, so by depth alone they look like people.
_CASIA_B_CONDITION = re.compile(r"(nm|bg|cl)-\d\d")
#: A folder with this many uniquely named subfolders is taken for a whole data set. A lower number
#: would refuse more people whose sessions have unique names, such as dates.
_FEWEST_PEOPLE_IN_A_DATA_SET = 8


class Source(NamedTuple):
    """A file, or a folder of frames, from which samples are read."""

    name: str
    path: Path
    frames: tuple[Path, ...] = ()
    label: str = ""
    skip_reason: str = ""  #: If set, the source is listed in ``skipped`` instead of being read.

    @property
    def parts(self) -> list[str]:
        """The levels of its name, of which the first is the person."""
        return self.name.split("/") if self.name != "." else []


@dataclass
class Contents:
    """What was read from one source. All keys are the names of samples or of skipped data."""

    samples: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)  #: By default, a sample's own name.


class FileType(NamedTuple):
    """The files that a loader looks for, and how error messages describe them."""

    find: Callable[[Path], list[Source]]
    plural: str
    layout: str
    takes_label_rule: bool = True

    def folder(self, path: str | os.PathLike[str]) -> Path:
        """Check that ``path`` is an existing folder."""
        folder = Path(path).expanduser()
        if not folder.exists():
            raise FileNotFoundError(f"{folder} does not exist.")
        if not folder.is_dir():
            raise NotADirectoryError(
                f"{folder} is a file. Pass a folder laid out as {self.layout}."
            )
        return folder


def load_files(
    file_type: FileType,
    read: Callable[[Source], Contents],
    paths: Sequence[Path],
    pattern: str | None = None,
    *,
    label: str | None = None,
    label_rule: LabelRule | None = None,
    limit: int | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Bunch:
    """Read the first ``limit`` sources in some files and folders. See `load_faces` for the rest.

    If ``label`` is given, every sample gets it; probes have the label "". With a label or with
    several paths, the names of the samples begin with their path.
    """
    by_path = {}  # A file that is named twice is read once.
    for path in paths:
        needs_prefix = path.is_dir() and (len(paths) > 1 or label is not None)
        for source in _labelled_sources(file_type, path, pattern, label, label_rule):
            name = (path / source.name).as_posix() if needs_prefix else source.name
            by_path[source.path.absolute()] = source._replace(name=name)
    sources = list(by_path.values())[:limit]

    results = Parallel(n_jobs=n_jobs, return_as=results_as())(
        delayed(_read_or_skip)(read, source, skip_unreadable) for source in sources
    )
    data, target, names, groups, skipped = [], [], [], [], {}
    with tqdm(results, "Reading", len(sources), leave=False, disable=not verbose) as progress:
        for contents, source in zip(progress, sources, strict=True):
            for name, sample in contents.samples.items():
                data.append(sample)
                target.append(source.label)
                names.append(name)
                groups.append(contents.groups.get(name, name))
            skipped.update(contents.skipped)
    report_skipped(skipped, n_kept=len(data))
    listed = {"target": np.array(target), "names": np.array(names), "groups": np.array(groups)}
    return Bunch(data=data, **listed, skipped=skipped)


def _read_or_skip(
    read: Callable[[Source], Contents], source: Source, skip_unreadable: bool
) -> Contents:
    if source.skip_reason:
        return Contents(skipped={source.name: source.skip_reason})
    try:
        return read(source)
    except UnreadableFileError as error:
        if not skip_unreadable:
            raise
        return Contents(skipped={source.name: error.reason})


def report_skipped(skipped: Mapping[str, str], n_kept: int) -> None:
    """Give one warning for all that was left out, or an error if no sample was kept."""
    by_reason = defaultdict(list)
    for name, reason in skipped.items():
        by_reason[reason].append(name)
    groups = [f"{first_few(names)} ({reason})" for reason, names in by_reason.items()]
    summary = f"Left out {len(skipped)}: {first_few(groups, limit=5)}."
    if not n_kept:
        raise ValueError(f"Nothing is left to use. {summary}")
    if skipped:
        warnings.warn(summary, SkippedDataWarning, stacklevel=4)


def first_few(names: Iterable[str], limit: int = 3) -> str:
    """List names in a message, as in "a, b, c and 2 more"."""
    listed = list(names)
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


def files_by_folder(root: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[Path]]]:
    """Yield ``root`` and each folder below it with its files, except hidden and system ones."""
    real = root.resolve()
    if real in above:  # A link back to a parent.
        return
    with os.scandir(root) as listing:
        entries = [
            entry
            for entry in listing
            if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_NAMES
        ]
    entries.sort(key=lambda entry: _natural_key(entry.name))
    folders = [entry for entry in entries if entry.is_dir()]
    # A broken link counts as a file, so that a missing frame is reported.
    files = [e for e in entries if e.is_file() or (e.is_symlink() and not Path(e).exists())]
    yield root, [root / entry.name for entry in files]
    for entry in folders:
        yield from files_by_folder(root / entry.name, (*above, real))


def all_files(root: Path) -> list[Path]:
    """The files in ``root`` and in all folders below it."""
    return [file for _, files in files_by_folder(root) for file in files]


def source_at(path: Path, root: Path, frames: Iterable[Path] = ()) -> Source:
    """The source at ``path``, named by its path relative to ``root``."""
    return Source(path.relative_to(root).as_posix(), path, tuple(frames))


def matches(name: str, pattern: str) -> bool:
    """Whether a name, or a folder above it, matches a shell-style pattern."""
    wanted, parts = pattern.replace("\\", "/").removeprefix("./").rstrip("/"), name.split("/")
    return any(fnmatchcase("/".join(parts[: depth + 1]), wanted) for depth in range(len(parts)))


def label_of(name: str, rule: LabelRule) -> str:
    """The label that a rule finds in a file's name."""
    if callable(rule):
        label = rule(name)
    else:
        try:
            match = re.search(rule, name)
        except re.error as error:
            message = f"The label rule {rule!r} is not a regular expression: {error}."
            raise ValueError(message) from None
        label = match.group(min(1, match.re.groups)) if match else ""
    if label is None or label == "":
        raise ValueError(f"The label rule {rule!r} finds no label in the name {name}.")
    return str(label)


def _natural_key(name: str) -> list[tuple[list[str | int], str]]:
    """Sort key that puts ``2.png`` before ``10.png``, level by level."""
    return [
        ([int(s) if i % 2 else s for i, s in enumerate(re.split(r"(\d+)", part.casefold()))], part)
        for part in name.split("/")
    ]


def _matching(sources: list[Source], pattern: str | None, root: Path) -> list[Source]:
    ordered = sorted(sources, key=lambda source: _natural_key(source.name))
    chosen = [source for source in ordered if pattern is None or matches(source.name, pattern)]
    if not chosen:
        raise ValueError(
            f"The pattern {pattern!r} matches nothing in {root}. It is compared with names of the "
            f"form person/sample, such as {first_few(source.name for source in ordered)}."
        )
    return chosen


def _labelled_sources(
    file_type: FileType, path: Path, pattern: str | None, label: str | None, rule: LabelRule | None
) -> list[Source]:
    if not path.is_dir():
        chosen = [Source(path.as_posix(), path)]
    elif found := file_type.find(path):
        if label is None and rule is None:
            return _labelled_by_folder(file_type, found, path, pattern)
        chosen = _matching(found, pattern, path)
    else:
        others = [file.relative_to(path).as_posix() for file in all_files(path)]
        held = f"only {first_few(others)}" if others else "no files"
        raise ValueError(
            f"Found no {file_type.plural} in {path}: it holds {held}. The expected layout is "
            f"{file_type.layout}."
        )
    if label is not None:
        return [source._replace(label=label) for source in chosen]
    if rule is None:
        raise LayoutError(f"{path} is a single file, so there is no folder to name the person.")
    return [source._replace(label=label_of(source.path.name, rule)) for source in chosen]


def _labelled_by_folder(
    file_type: FileType, sources: list[Source], root: Path, pattern: str | None
) -> list[Source]:
    """Label each source by its top folder. Those outside any person's folder are skipped."""
    nested = [source for source in sources if len(source.parts) > 1]
    if problem := _layout_problem(file_type, sources, nested, pattern):
        files = ((source.frames or [source.path])[0] for source in nested or sources)
        found = first_few(file.relative_to(root).as_posix() for file in files)
        raise LayoutError(
            f"The expected layout is {file_type.layout}, but {root} holds {found}: {problem}"
        )
    outside = [source for source in _matching(sources, pattern, root) if len(source.parts) <= 1]
    skipped = [source._replace(skip_reason="does not fit the layout") for source in outside]
    return skipped + [s._replace(label=s.parts[0]) for s in _matching(nested, pattern, root)]


def _layout_problem(
    file_type: FileType, sources: list[Source], nested: list[Source], pattern: str | None
) -> str | None:
    """Why the top folders do not seem to be people, and what to do about it."""
    if not nested:
        if sources[0].frames:
            return "a level is missing. Pass the folder above it, or give each walk its own folder."
        problem = "it has no folder per person. Pass the folder above it, or create such folders."
        if file_type.takes_label_rule:
            problem += (
                " If the file names identify the person, pass a label rule such as '^[^._]+'."
            )
        return problem

    every_level = "/".join("*" * max(len(source.parts) for source in nested))
    if pattern == every_level:
        return None
    advice = f"If the top folders really are people, pass the pattern {every_level!r}."
    top = {source.parts[0] for source in nested}
    if len(top) > 1 and all(_CASIA_B_CONDITION.fullmatch(name) for name in top):
        return f"the path looks one level too low. Pass the folder above it. {advice}"
    if data_set := _folder_of_a_data_set(nested, top):
        return f"the path looks one level too high. Pass its subfolder {data_set}. {advice}"
    return None


def _folder_of_a_data_set(sources: list[Source], top: set[str]) -> str | None:
    """A top folder that seems to hold many people, and not the samples of one."""
    if len(top) == 1 and _names_form_a_grid([s.parts[1] for s in sources if not s.frames]):
        return sources[0].parts[0]
    subfolders: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        if len(source.parts) > 2:
            subfolders[source.parts[0]].add(source.parts[1])
    # People share the names of their sessions; data sets do not share the names of their people.
    uses = Counter(name for names in subfolders.values() for name in names)
    enough = 2 if len(top) == 1 else max(_FEWEST_PEOPLE_IN_A_DATA_SET, len(top))
    for folder, names in subfolders.items():
        if len(names) >= enough and all(uses[name] == 1 for name in names):
            return folder
    return None


def _names_form_a_grid(names: list[str]) -> bool:
    """Whether file names pair several people with the same few conditions, as in ``s01.happy``."""
    pairs = {match.groups() for name in names if (match := re.match(r"([^._ -]+).(.+)", name))}
    n_people = len({person for person, _ in pairs})
    n_conditions = len({condition for _, condition in pairs})
    return min(n_people, n_conditions) > 2 and len(pairs) > 0.8 * n_people * n_conditions
