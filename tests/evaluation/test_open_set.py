import numpy as np
import pytest
from scipy import stats

from skseqbio import Gallery
from skseqbio.evaluation import evaluate_gallery
from skseqbio.evaluation.metrics import wilson_interval
from skseqbio.evaluation.open_set import clustered_estimate
from tests.gallery.people import people, shared


@pytest.mark.parametrize(("n_right", "n"), [(0, 7), (33, 40), (40, 40)])
def test_wilsons_interval_equals_scipys(n_right, n):
    expected = stats.binomtest(n_right, n).proportion_ci(0.9, method="wilson")
    assert wilson_interval(n_right / n, n, 0.9) == pytest.approx(tuple(expected))


def test_intervals_cover_the_rate_although_a_persons_probes_agree():
    rng, owners = np.random.default_rng(0), np.repeat(range(20), 10)
    outcomes = (1.0 * (rng.random(200) < rng.beta(0.8, 0.2, 20)[owners]) for _ in range(300))
    estimates = [clustered_estimate(each, owners, 200) for each in outcomes]
    assert np.mean([low <= 0.8 <= high for _, low, high in estimates]) > 0.91
    assert np.mean([high - low for _, low, high in estimates]) < 0.31  # 20 trials give 0.33.


def test_nobody_plays_two_parts_and_conditions_are_reported_apart(monkeypatch):
    X, y = people(range(18))
    conditions = np.tile(["first", "first", "again", "noise"], 18)
    noise = np.random.default_rng(0).normal(size=(72, 12, 8))
    X = [
        noise[n] if kind == "noise" else x
        for n, (x, kind) in enumerate(zip(X, conditions, strict=True))
    ]
    owner, seen = (
        {x[0, 0]: (label, n % 4) for n, (x, label) in enumerate(zip(X, y, strict=True))},
        [],
    )
    for name in ("learn_background", "enroll", "scores"):

        def spy(self, X, *y, method=getattr(Gallery, name)):  # noqa: B008
            seen.append({owner[x[0, 0]] for x in X})
            return method(self, X, *y)

        monkeypatch.setattr(Gallery, name, spy)
    report = evaluate_gallery(
        shared(), X, y, enrolment=conditions == "first", conditions=conditions, n_draws=1
    )
    background, enrolled, probes = seen
    assert [len(part) for part in seen] == [6 * 4, 8 * 2, 8 * 2 + 4 * 4]
    assert len(background | enrolled | probes) == len(X)
    assert not {label for label, _ in background} & {label for label, _ in enrolled | probes}
    again, noisy = report.figures["again"], report.figures["noise"]
    assert again.rank_1.rate == 1 > 0.5 > noisy.rank_1.rate
    assert again.equal_error_rate.rate < 0.1 < noisy.equal_error_rate.rate
    assert noisy.named.rate == 0
    assert report.figures["first"].rank_1 is None
    assert "Strangers accepted" in str(report)


def test_too_few_people_give_ranks_and_no_open_set_rates():
    figures = evaluate_gallery(shared(), *people(range(4)), n_draws=2).figures["all"]
    assert (figures.rank_1.rate, figures.named, figures.strangers_accepted) == (1, None, None)


def test_a_group_is_never_both_enrolled_and_a_probe():
    X, y = people(range(6))
    with pytest.raises(ValueError, match="0 have both"):
        evaluate_gallery(shared(), X, y, groups=y)
    with pytest.raises(ValueError, match="both enrolled and a probe"):
        evaluate_gallery(shared(), X, y, groups=y, enrolment=np.arange(24) % 2 == 0)
