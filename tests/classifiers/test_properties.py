import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseqbio import FactorialHMMClassifier
from tests.generated import CLASSIFIERS, with_gaps


def random_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    kind, n_states = pick(*CLASSIFIERS), pick(1, 2, 3, 6)
    custom = (rng.random((n_states, n_states)) < 0.3) | np.eye(n_states, dtype=bool)[::-1]
    options = {"topology": pick("ergodic", "left-right", "cyclic", custom), "n_init": pick(1, 2)}
    if kind == "linear":
        options |= {"n_layers": pick(1, 2, 3), "inference": pick("exact", "variational")}
        emission = "gaussian"
    else:
        emission = pick("gaussian", "gaussian", "student", "exemplar", "categorical")
        options["alignment"] = pick("forward", "viterbi")
    if emission in ("gaussian", "student"):
        options["covariance_type"] = pick("diag", "spherical", "full", "tied")
        options["n_mix"] = 1 if kind == "linear" else pick(1, 1, 3)
    if emission != "categorical":
        options["covariance_pooling"] = pick(0, 0, 0.3, 1)
        options["variance_floor"] = pick("auto", "auto", 1e-5)

    n_features, n_samples = pick(1, 2, 7), pick(2, 5, 9)
    lengths = np.exp(rng.uniform(0, pick(1, 3, 5.5), 2 * n_samples)).astype(int)
    draw = pick(rng.standard_normal, rng.standard_cauchy, lambda size: rng.integers(2, size=size))
    scale = 10 ** (rng.uniform(-8, 8, pick(1, n_features))) * pick(1, rng.random(n_features) < 0.7)
    offset = pick(0, 1e6) * scale
    X = [draw((n, n_features)) * (1 if emission == "categorical" else scale) for n in lengths]
    X = [np.round(x) if emission == "categorical" else x + offset for x in X]
    has_matrix = options.get("covariance_type") in ("full", "tied")
    if emission != "exemplar" and not (options.get("inference") == "variational" and has_matrix):
        gappy = with_gaps(X, pick(0, 0, 0.1, 0.7))
        X = X if np.isnan(np.vstack(gappy[:n_samples])).all() else gappy
    model = CLASSIFIERS[kind](n_states, emission=emission, max_iter=8, tol=0, **options)
    weights = pick(None, rng.uniform(0.01, 5, n_samples))
    return model, X[:n_samples], np.arange(n_samples) % 3, weights, X


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:No face is in")
@pytest.mark.parametrize("seed", range(250))
def test_whatever_fits_scores_and_the_objective_never_falls(seed):
    model, X, y, weights, probes = random_case(np.random.default_rng(seed))
    model.set_params(random_state=seed).fit(X, y, weights)

    for name, value in vars(model).items():
        if name.endswith("_"):
            for array in value.values() if isinstance(value, dict) else [value]:
                assert np.isfinite(array).all(), name
    scores = model.decision_function(probes)
    assert np.isfinite(scores).all()
    assert_allclose(model.predict_proba(probes).sum(axis=1), 1)
    assert_allclose(model.decision_function(probes[-1:]), scores[-1:], rtol=1e-6, atol=1e-4)
    for posteriors, probe in zip(model.state_posteriors(probes), probes, strict=True):
        assert_allclose(posteriors.sum(axis=-1), 1)
        assert len(posteriors) == len(probe)
        assert posteriors.ndim == 2 + isinstance(model, FactorialHMMClassifier)
    if model.emission != "exemplar":
        for history in model.history_:
            assert np.diff(history).min() >= -1e-8 * (1 + np.abs(history).max())
