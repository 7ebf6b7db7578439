import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseqbio import FactorialHMMClassifier, HMMClassifier, ParallelHMMClassifier
from tests.generated import as_two_streams, make_sequences, with_gaps


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        HMMClassifier(3, class_prior="empirical"),
        HMMClassifier(3, topology="left-right", alignment="viterbi", model_per="sequence"),
        HMMClassifier(3, emission="student", topology="cyclic", n_mix=2),
        FactorialHMMClassifier(3, stream_weights=[2, 0.5]),
        FactorialHMMClassifier(2, combination="linear"),
        ParallelHMMClassifier(3),
        ParallelHMMClassifier(3, fusion="sum", normalization="size"),
    ],
    ids=repr,
)
def test_each_row_is_the_decision_on_the_frames_so_far(model, n_classes):
    X, y = make_sequences(n_classes, n_each=3)
    model.set_params(random_state=0).fit(as_two_streams(X[1:]), y[1:])
    (x,) = with_gaps([np.vstack(X[:8])], share=0.1)
    stream = model.stream()
    rows = np.concatenate([stream.update(part) for part in as_two_streams(np.split(x, [1, 4]))])
    ends = [1, 3, 4, 50, len(x)]
    expected = model.decision_function(as_two_streams([x[:end] for end in ends]))
    assert_allclose(rows[np.subtract(ends, 1)], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HMMClassifier(3, alignment="uniform"), "needs all frames"),
        (FactorialHMMClassifier(2, combination="linear", inference="variational"), "exact"),
    ],
)
def test_a_score_that_needs_the_whole_sample_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(random_state=0).fit(*make_sequences()).stream()


def test_counts_are_classified_by_poisson_emissions():
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    X = [rng.poisson(np.repeat([[1, 0], [6 + 3 * label, 0]], 20, axis=0)) for label in y]
    model = HMMClassifier(2, emission="poisson", random_state=0).fit(X[:10], y[:10])
    assert model.score(X[10:], y[10:]) == 1
    assert_allclose(np.sort(model.means_[:, :, 0]), [[1, 6], [1, 9]], rtol=0.25)
    assert np.isfinite(model.decision_function([[[3, 5]]])).all()
