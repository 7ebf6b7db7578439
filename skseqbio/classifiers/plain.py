"""One hidden Markov model for each class, or for each training sequence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from skseqbio._types import Ints
from skseqbio.classifiers.base import BaseHMMClassifier
from skseqbio.classifiers.parameters import check_choice


@dataclass(kw_only=True, eq=False, repr=False)
class HMMClassifier(BaseHMMClassifier):
    """Assign a sequence to the class whose hidden Markov model explains it best.

    Streams are concatenated frame by frame.

    Parameters
    ----------
    n_states : int, default=10
        Hidden states in each model.
    model_per : {"class", "sequence"}, default="class"
        With "sequence", each training sample has a model, and a class scores as its best model.
    topology : {"ergodic", "left-right", "cyclic"} or boolean matrix, default="ergodic"
        The allowed transitions. "ergodic" allows all. "left-right" starts in the first state, and
        stays or goes to the next one. "cyclic" also goes from the last state to the first, and
        starts anywhere. A matrix allows those where ``topology[i, j]`` is true.
    emission : {"gaussian", "student", "exemplar", "categorical", "poisson"}, default="gaussian"
        The distribution of a state's frames. "student" withstands outliers, "exemplar" is the
        cosine distance of Chen et al., "categorical" is for symbols, and "poisson" for counts.
    covariance_type : {"diag", "spherical", "full", "tied"}, default="diag"
        "tied" is one full matrix for all the states of a model.
    covariance_pooling : float from 0 to 1, or "auto", default="auto"
        How far each covariance is shrunk toward the within-state covariance of all classes. "auto"
        is 1 if there are few frames per feature and the classes' means differ, and otherwise 0.
    variance_floor : float or "auto", default="auto"
        The smallest variance, as a fraction of the feature's variance over all training data.
        "auto" rises from 0.001 to 0.3 as the frames per state get fewer.
    n_mix : int, default=1
        Gaussian or Student-t components in each state.
    dof : float, default=4.0
        Degrees of freedom of the Student-t emission; fewer give heavier tails.
    alignment : {"forward", "viterbi", "uniform", "parts"}, default="forward"
        Score a sample by all state paths, by the best, or by the path that cuts it into equal
        parts. "parts" is the rule of Chen et al. for exemplars: all paths, with each state's rate
        taken from that part of the sample.
    class_prior : {"uniform", "empirical"}, dict or array-like, optional
        Uniform by default. An array follows the order of ``classes_``.
    max_iter : int, default=200
        The maximum number of EM iterations. Reaching it gives one `ConvergenceWarning`.
    tol : float or "auto", default="auto"
        With a number, a model has converged when an iteration gains less log-likelihood than that
        per frame, and 0 runs all iterations. With "auto", it has converged when the gain that
        remains, extrapolated from the last iterations, is below 0.2 per parameter.
    n_init : int, default=1
        Random starts, of which each class keeps the best.
    random_state : int or RandomState, optional
        Seeds the starts.
    n_jobs : int, optional
        The number of joblib workers, which divide the classes among them. Small jobs use none.
    verbose : int, default=0
        Show a progress bar while training.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_log_prior_ : ndarray of shape (n_classes,)
    covariance_pooling_ : float
        The pooling that was used.
    startprob_ : ndarray of shape (n_models, n_states)
        There is a model for each class, or for each training sample in order. Scoring reads these
        parameters, so you may assign your own after ``fit``.
    transmat_ : ndarray of shape (n_models, n_states, n_states)
    means_ : ndarray of shape (n_models, n_states, n_features)
        With ``n_mix > 1``, an axis of components follows the states. Poisson rates are means too.
    covariances_ : ndarray of shape (n_models, n_states, n_features)
        "spherical" drops the last axis and "full" repeats it. "tied" has shape
        (n_models, n_features, n_features). For Student-t emissions these are the scales.
    weights_ : ndarray of shape (n_models, n_states, n_mix)
        Only with ``n_mix > 1``.
    rates_ : ndarray of shape (n_models, n_states)
        Only for exemplars, which are in ``means_``.
    emissionprob_ : ndarray of shape (n_models, n_states, n_symbols)
        Only for categorical emissions. With several features, their axis precedes the symbols.
    symbols_ : ndarray of shape (n_symbols,)
        The symbols seen in training.
    history_ : list of ndarray
        Each model's objective (log-likelihood plus log-prior) before each iteration.
    converged_ : ndarray of shape (n_models,)
    n_iter_ : ndarray of shape (n_models,)
    n_features_in_ : int
        The width of ``X``, only if it was a 2-D table.

    Examples
    --------
    >>> import numpy as np
    >>> from skseqbio import HMMClassifier
    >>> rising = [np.linspace(0, 1, n) for n in (20, 25, 30)]
    >>> X, y = rising + [x[::-1] for x in rising], ["up"] * 3 + ["down"] * 3
    >>> HMMClassifier(random_state=0).fit(X, y).predict([np.linspace(1, 0, 40)]).tolist()
    ['down']
    """

    model_per: Literal["class", "sequence"] = "class"

    @property
    def _joins_streams(self) -> bool:
        return True

    def _owners(self, class_of: Ints) -> Ints:
        check_choice(self.model_per, "model_per", ("class", "sequence"))
        return class_of if self.model_per == "class" else np.arange(len(class_of))
