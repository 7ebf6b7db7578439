import numpy as np

from benchmarks.training.scenes import make_example
from skseqbio.video.network import BodyNetwork


def test_the_network_outlines_people_in_scenes_that_it_was_not_trained_on():
    network, overlaps, verdicts = BodyNetwork(), [], []
    for seed in range(10**6, 10**6 + 150):
        example = make_example(seed)
        person, hidden = network(example.frame, example.background) > 0.5
        truth = example.person > 127
        if truth.any():
            overlaps.append((person & truth).sum() / (person | truth).sum())
            verdicts.append(np.mean(hidden[truth] == (example.spoiled[truth] > 127)))
    assert np.median(overlaps) > 0.86
    assert np.mean(verdicts) > 0.84  # About 0.89, with a standard error of 0.02.
