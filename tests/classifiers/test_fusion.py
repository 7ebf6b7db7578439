import numpy as np
from numpy.testing import assert_allclose

from skseqbio import HMMClassifier, ParallelHMMClassifier
from tests.generated import make_sequences


def test_size_normalisation_is_the_log_likelihood_per_frame_and_feature():
    sequences, y = make_sequences(noise=2)
    X = [{"narrow": frames[::2, :1], "wide": np.tile(frames, 3)} for frames in sequences]
    expected = 0
    for name, weight in {"narrow": 1, "wide": 2}.items():
        stream = [sample[name] for sample in X]
        alone = HMMClassifier(2, random_state=0).fit(stream, y)
        n_values = np.array([[frames.size] for frames in stream])
        expected += weight * (alone.log_likelihood(stream) + alone.class_log_prior_) / n_values

    model = ParallelHMMClassifier(
        2, fusion="sum", normalization="size", stream_weights={"wide": 2}, random_state=0
    )
    assert_allclose(model.fit(X, y).decision_function(X), expected)
