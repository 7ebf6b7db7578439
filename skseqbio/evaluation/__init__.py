"""Biometric metrics, significance tests, fast cross-validation and plots."""

from skseqbio.evaluation.comparison import Comparison, compare_estimators
from skseqbio.evaluation.field import FieldReport, evaluate_gallery
from skseqbio.evaluation.folds import deal_folds, out_of_fold_scores
from skseqbio.evaluation.leave_one_out import leave_one_out_scores
from skseqbio.evaluation.mcnemar import mcnemar_test
from skseqbio.evaluation.metrics import (
    cms_curve,
    equal_error_rate,
    genuine_and_impostor,
    open_set_curve,
    probe_ranks,
)
from skseqbio.evaluation.n_states import choose_n_states
from skseqbio.evaluation.plots.evidence import plot_evidence
from skseqbio.evaluation.plots.samples import plot_fdei, plot_frieze, plot_scanpath, plot_walk
from skseqbio.evaluation.plots.scores import CMSDisplay, ScoreDistributionDisplay
from skseqbio.evaluation.plots.states import plot_states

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
