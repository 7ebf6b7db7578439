"""The experiments of Salah et al., "HMM-based face recognition using selective attention".

    python -m benchmarks.face_paper [--states N] [--figures DIR]

Faces are not registered by the eyes, covariances have our prior and floor, and models have ten
states, where the paper gives no number.

ORL stands in for BANCA. Figures are leave-one-out accuracy in percent. Those of grey levels are
on ORL-half, since covariances of up to 121 pixels are slow to fit.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.face_protocols import leave_one_out_accuracy, protocol_accuracies
from benchmarks.tables import markdown
from skseqbio import PatchDCT, PatchHaar, PatchPixels, RasterScan, make_face_pipeline

COUNTS = (4, 8, 16)
SEEDS = range(3)
SHARES = (0.1, 0.2, 0.4, 0.6, 1.0)

#: The paper's Table 1: grey levels, DCT and Haar for each window size.
TABLE_1 = {7: (12.31, 85.00, 75.38), 9: (17.69, 91.92, 59.62), 11: (12.31, 94.62, 73.85)}
#: The paper's Table 2: mean, standard deviation and maximum, for saliency and then raster.
TABLE_2 = {
    7: ((87.62, 2.28, 91.15), (91.92, 1.63, 93.08)),
    9: ((89.31, 1.20, 90.38), (93.92, 0.92, 95.00)),
    11: ((93.69, 1.58, 95.77), (94.46, 1.29, 95.77)),
    13: ((95.23, 0.89, 96.15), (96.08, 0.74, 97.31)),
    15: ((96.85, 1.00, 98.08), (95.85, 1.29, 97.31)),
    17: ((93.15, 1.13, 95.00), (96.69, 0.89, 98.08)),
}
CODERS = {"grey": lambda count: PatchPixels(), "dct": PatchDCT, "haar": PatchHaar}


@cache
def run(n_states, window, coder, count, share, seed):
    """One experiment. A share of None stands for the raster scan."""
    pipeline = make_face_pipeline("paper", random_state=seed).set_params(
        scan__window_size=window, scan__n_saccades=share, hmm__n_states=n_states
    )
    if share is None:
        pipeline.set_params(scan=RasterScan(window, pipeline["scan"].overlap))
    pipeline.set_params(dct=CODERS[coder](count))
    if coder == "grey":
        return protocol_accuracies(pipeline, "ORL-half")[0]
    return leave_one_out_accuracy(pipeline)


def features_table(n_states):
    rows = []
    for window, (grey, dct, haar) in TABLE_1.items():
        row = [window, f"{run(n_states, window, 'grey', None, 1.0, 0):.2f}", f"{grey:.2f}"]
        for coder, published in (("dct", dct), ("haar", haar)):
            ours = [run(n_states, window, coder, count, 1.0, 0) for count in COUNTS]
            row += [" / ".join(f"{value:.2f}" for value in ours), f"{published:.2f}"]
        rows.append(row)
    counts = " / ".join(map(str, COUNTS))
    header = ["Window", "Grey", "Paper", f"DCT {counts}", "Paper", f"Haar {counts}", "Paper"]
    return markdown(header, rows)


def scans_table(n_states):
    def cell(mean, deviation, best):
        return f"{mean:.2f} ± {deviation:.2f} ({best:.2f})"

    rows = []
    for window, published in TABLE_2.items():
        rows.append([window])
        for share, theirs in zip((1.0, None), published, strict=True):
            ours = [run(n_states, window, "dct", 4, share, seed) for seed in SEEDS]
            rows[-1] += [cell(np.mean(ours), np.std(ours, ddof=1), max(ours)), cell(*theirs)]
    return markdown(["Window", "Saliency", "Paper", "Raster", "Paper"], rows)


def saccade_curves(n_states):
    """For each window size, the accuracy at each share of the saccades and then the raster's."""
    return {
        window: [run(n_states, window, "dct", 4, share, 0) for share in (*SHARES, None)]
        for window in TABLE_2
    }


def saccades_table(curves):
    rows = [[window, *(f"{value:.2f}" for value in curve)] for window, curve in curves.items()]
    return markdown(["Window", *(f"{share:.0%}" for share in SHARES), "Raster"], rows)


def draw_saccades(curves, path):
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey=True)
    for ax, (window, (*curve, raster)) in zip(axes.flat, curves.items(), strict=True):
        ax.plot(100 * np.array(SHARES), curve, marker=".", label="Saliency scan")
        ax.axhline(raster, color="C1", linestyle="--", label="Whole raster scan")
        ax.axvline(40, color="0.7", linewidth=0.8)
        ax.set(title=f"Window {window}", xlim=(0, 105), ylim=(0, 100))
    axes[0, 0].legend(loc="lower right")
    figure.supxlabel("Share of the saccades (%)")
    figure.supylabel("Leave-one-out accuracy (%)")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, default=make_face_pipeline("paper")["hmm"].n_states)
    parser.add_argument("--figures", type=Path, help="a folder in which to draw Fig. 3")
    options = parser.parse_args()
    print(f"Table 1: features\n\n{features_table(options.states)}\n", flush=True)
    print(f"Table 2: saliency against raster\n\n{scans_table(options.states)}\n", flush=True)
    curves = saccade_curves(options.states)
    print(f"Fig. 3: stopping early\n\n{saccades_table(curves)}")
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
        draw_saccades(curves, options.figures / "face-paper-saccades.png")


if __name__ == "__main__":
    main()
