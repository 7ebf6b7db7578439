"""Enrol each KTH walker's first two crossings, and name the later ones.

Run with ``python -m benchmarks.video_kth``.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.real_data import unpacked
from skseqbio import Gallery, make_gait_pipeline
from skseqbio.datasets import load_videos


def name_later_crossings(folder: Path) -> tuple[Counter, dict[str, tuple[str, str]]]:
    """Each person's number of crossings, and each probe's true and best-ranked person."""
    walks = load_videos(folder, label_rule="^[^_]+")
    is_early = np.array([name.endswith(("#1", "#2")) for name in walks.names])
    early, later = np.flatnonzero(is_early), np.flatnonzero(~is_early)
    gallery = Gallery(make_gait_pipeline())
    gallery.enroll([walks.data[i] for i in early], walks.target[early])
    rankings = gallery.rank([walks.data[i] for i in later], k=1)
    answers = {
        str(walks.names[i]): (str(walks.target[i]), best.label)
        for i, (best,) in zip(later, rankings, strict=True)
    }
    return Counter(walks.target.tolist()), answers


def main() -> None:
    crossings, answers = name_later_crossings(unpacked("kth_videos"))
    print(f"{crossings.total()} crossings found in {len(crossings)} videos")
    for probe, (_, named) in answers.items():
        print(f"{probe}  {named}")
    n_right = sum(person == named for person, named in answers.values())
    print(f"{n_right} of {len(answers)} later crossings named at rank 1")


if __name__ == "__main__":
    main()
