"""Measure what changes between one generated person's walks, for `WalkWhitener`'s prior.

python -m benchmarks.training.walk_covariances

It uses no real data, and takes about two minutes.
"""

import numpy as np
from tqdm import trange

from skseqbio import make_gait_pipeline
from skseqbio.datasets import make_walkers
from skseqbio.gait.whitening import GENERATED_COVARIANCES

N_BATCHES, N_PEOPLE_EACH = 150, 10
#: The seeds start far from those that the examples and the tests use.
FIRST_SEED = 10_000
TURNED = {"angle": (-55, 55)}
#: Each person walks once in each of these ways, and once plainly.
CONDITIONS = [
    TURNED,
    TURNED,
    {"vary_clothes": True},
    {"vary_scene": True},
    {"vary_scene": True, **TURNED},
    {"vary_clothes": True, "vary_scene": True, "angle": (-20, 20)},
    {"vary_clothes": True, "vary_scene": True, **TURNED},
]


def mean_features(seed, n_people):
    """For each stream, the mean frame of each walk: (n_people, n_walks, n_features)."""
    rng, steps = np.random.default_rng(seed), make_gait_pipeline()[:3]
    heights = rng.choice(range(45, 90), len(CONDITIONS), replace=False).tolist()
    ways = [{"noise": 0.3}] + [
        {"height": height, "noise": rng.uniform(0.2, 1.5), **condition}
        for height, condition in zip(heights, CONDITIONS, strict=True)
    ]
    walks = [
        steps.transform(make_walkers(n_people, 1, n_frames=26, random_state=seed, **way).data)
        for way in ways
    ]
    return {
        name: np.stack([[walk[name].mean(axis=0, dtype=float) for walk in own] for own in walks], 1)
        for name in walks[0][0]
    }


def within_person_covariances(n_batches=N_BATCHES, n_people_each=N_PEOPLE_EACH):
    batches = [mean_features(FIRST_SEED + n, n_people_each) for n in trange(n_batches)]
    covariances = {}
    for name in batches[0]:
        means = np.concatenate([batch[name] for batch in batches])
        deviations = np.concatenate(means - means.mean(axis=1, keepdims=True))
        covariances[name] = (deviations.T @ deviations / len(deviations)).astype(np.float32)
    return covariances


if __name__ == "__main__":
    np.savez_compressed(GENERATED_COVARIANCES, **within_person_covariances())
