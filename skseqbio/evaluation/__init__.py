"""Biometric metrics, significance tests, fast cross-validation and plots."""

from skseqbio.evaluation.comparison import Comparison, compare_estimators, mcnemar_test
from skseqbio.evaluation.folds import deal_folds, leave_one_out_scores, out_of_fold_scores
from skseqbio.evaluation.metrics import (
    cms_curve,
    equal_error_rate,
    genuine_and_impostor,
    open_set_curve,
    probe_ranks,
)
from skseqbio.evaluation.n_states import choose_n_states
from skseqbio.evaluation.open_set import FieldReport, evaluate_gallery
from skseqbio.evaluation.plots.models import plot_evidence, plot_states
from skseqbio.evaluation.plots.samples import plot_fdei, plot_frieze, plot_scanpath, plot_walk
from skseqbio.evaluation.plots.scores import CMSDisplay, ScoreDistributionDisplay

__all__ = [
    "CMSDisplay",
    "Comparison",
    "FieldReport",
    "ScoreDistributionDisplay",
    "choose_n_states",
    "cms_curve",
    "compare_estimators",
    "deal_folds",
    "equal_error_rate",
    "evaluate_gallery",
    "genuine_and_impostor",
    "leave_one_out_scores",
    "mcnemar_test",
    "open_set_curve",
    "out_of_fold_scores",
    "plot_evidence",
    "plot_fdei",
    "plot_frieze",
    "plot_scanpath",
    "plot_states",
    "plot_walk",
    "probe_ranks",
]
