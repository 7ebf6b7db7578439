"""The face recipe's speed on ORL, against plainer ways to the same result. One thread each."""

import logging
import time

import numpy as np
from hmmlearn.hmm import GaussianHMM
from scipy.fft import dctn
from skimage.filters import gabor
from skimage.transform import resize
from sklearn.base import clone

from benchmarks.face_protocols import orl
from benchmarks.tables import markdown
from benchmarks.timing import blas, one_thread, rounds, seconds
from skseqbio import PatchDCT, SaliencyScanpath, make_face_pipeline
from skseqbio.evaluation import leave_one_out_scores

STOCK_FOLDS = (0, 133, 266, 399)


def plain_scan(face, window=11, step=2, n_coefficients=21):
    """Saliency from scikit-image's Gabor filters, and a loop over the windows."""
    small = resize(face, [-(-n // 2) for n in face.shape])
    saliency = np.zeros_like(small)
    for wavelength in (4, 4 * 2**0.5):
        for angle in np.arange(4) * np.pi / 4:
            width = wavelength / 2
            energy = np.hypot(*gabor(small, 1 / wavelength, angle, sigma_x=width, sigma_y=width))
            saliency += energy / np.sqrt(np.mean(energy**2))
    saliency = resize(saliency, face.shape)
    windows = [
        np.s_[row : row + window, column : column + window]
        for row in range(0, face.shape[0] - window + 1, step)
        for column in range(0, face.shape[1] - window + 1, step)
    ]
    windows.sort(key=lambda place: -saliency[place].sum())
    cells = sorted(np.ndindex(window, window), key=lambda c: (sum(c), c[1 - sum(c) % 2]))
    kept = tuple(np.transpose(cells[:n_coefficients]))
    return np.array([dctn(face[place], norm="ortho")[kept] for place in windows])


def scan():
    faces = make_face_pipeline()["normalize"].transform(orl().data[::10])
    scanner, coder = SaliencyScanpath(11, overlap=0.78), PatchDCT(21)
    works = {
        "ours": lambda: coder.transform(scanner.transform(faces)),
        "plain": lambda: [plain_scan(face) for face in faces],
    }
    # The two treat the border differently, so they visit the same windows in another order.
    ours, plain = (np.sort(work(), axis=1) for work in works.values())
    np.testing.assert_allclose(ours, plain, atol=1e-9)
    times = rounds(works, 3)
    return row("Scan and DCT of 40 faces", "`skimage.filters.gabor` and a loop", **times)


def early_stop():
    X, y = orl().data, orl().target
    works = {}
    for name, share in {"ours": 0.4, "plain": 1.0}.items():
        fitted = make_face_pipeline().set_params(scan__n_saccades=share).fit(X[::2], y[::2])
        works[name] = lambda fitted=fitted: fitted.predict(X[1::2])
    return row("Naming 200 faces from 40% of the saccades", "All saccades", **rounds(works, 3))


def training_part(probe):
    X, y = orl().data, orl().target
    return X[:probe] + X[probe + 1 :], np.delete(y, probe)


def stock_fold(probe):
    pipeline = clone(make_face_pipeline()).fit(*training_part(probe))
    return pipeline.decision_function([orl().data[probe]])[0]


def hmmlearn_fold(probe, n_iterations):
    """The recipe's features, and for each person as many iterations as our model took."""
    recipe = make_face_pipeline()
    faces, people = training_part(probe)
    features = np.array(recipe[:-1].transform(faces))
    (own,) = recipe[:-1].transform([orl().data[probe]])
    scores = []
    for person, count in zip(np.unique(people), n_iterations, strict=True):
        frames = features[people == person]
        hmm = GaussianHMM(
            recipe["hmm"].n_states,
            n_iter=count,
            tol=-np.inf,
            implementation="scaling",
            random_state=0,
        )
        hmm.fit(np.concatenate(frames), [len(sequence) for sequence in frames])
        scores.append(hmm.score(own))
    return scores


def one_fold():
    n_iterations = make_face_pipeline().fit(*training_part(0))["hmm"].n_iter_
    works = {"ours": lambda: stock_fold(0), "plain": lambda: hmmlearn_fold(0, n_iterations)}
    return row("One stock leave-one-out fold", "The same features in hmmlearn", **rounds(works, 3))


def all_folds():
    start = time.perf_counter()
    scores = leave_one_out_scores(make_face_pipeline(), orl().data, orl().target)
    ours = time.perf_counter() - start
    times = [
        seconds(lambda p=probe: np.testing.assert_allclose(stock_fold(p), scores[p], rtol=1e-9))
        for probe in STOCK_FOLDS
    ]
    other = f"400 stock folds, from the time of {len(times)}"
    return row("`leave_one_out_scores`", other, ours, len(scores) * np.mean(times))


def row(work, other, ours, plain):
    return [work, other, f"{np.median(ours):.3g}", f"{np.median(plain / ours):.1f}×"]


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with one_thread():
        print(f"BLAS: {blas()}")
        rows = [scan(), early_stop(), one_fold(), all_folds()]
    print(markdown(["Work", "Against", "Seconds", "Faster"], rows))
