"""One hidden Markov model for each class, or for each training sequence."""

from dataclasses import dataclass

import numpy as np

from skseqbio._types import Ints
from skseqbio.classifiers.parameters import check_choice
from skseqbio.classifiers.states import GenerativeHMMClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class HMMClassifier(GenerativeHMMClassifier):
    """Give a sequence to the class whose hidden Markov model explains it best.

    Streams are concatenated frame by frame.

    Parameters
    ----------
    n_states : int, default=10
        Hidden states in each model.
    model_per : {"class", "sequence"}, default="class"
        With "sequence", each training sample has a model, and a class scores as its best model.
    topology : {"ergodic", "left-right", "cyclic"} or boolean matrix, default="ergodic"
        The allowed moves: any; stay or go to the next state, starting in the first; the same
        round a ring, starting anywhere; or those where ``topology[i, j]`` is true.
    emission : {"gaussian", "student", "exemplar", "categorical", "poisson"}, default="gaussian"
        How a state explains a frame. "student" withstands outliers, "exemplar" is the cosine
        distance of Chen et al., "categorical" reads whole numbers as symbols, and "poisson" as
        counts.
    covariance_type : {"diag", "spherical", "full", "tied"}, default="diag"
        "tied" is one full matrix for all the states of a model.
    covariance_pooling : float from 0 to 1, or "auto", default="auto"
        How far each covariance is drawn toward the within-state covariance of all classes. "auto"
        is 1 where frames are few for their width and the classes' means differ, and otherwise 0.
    variance_floor : float or "auto", default="auto"
        The least variance, as a share of the feature's variance over all training data. "auto"
        rises from 0.001 to 0.3 as the frames for each state get fewer.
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
        The most EM iterations. Reaching it gives one `ConvergenceWarning`.
    tol : float or "auto", default="auto"
        With "auto", a model has converged when its shrinking gains show that less than 0.2 per
        parameter is left to gain in log-likelihood. With a number, it has converged when an
        iteration gains less than that per frame, and 0 runs all iterations.
    n_init : int, default=1
        Random starts, of which each class keeps the best.
    random_state : int or RandomState, optional
        Seeds the starts.
    n_jobs : int, optional
        joblib workers, which take blocks of classes. Small jobs run without them.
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

    model_per: str = "class"

    @property
    def _joins_streams(self) -> bool:
        return True

    def _owners(self, class_of: Ints) -> Ints:
        check_choice(self.model_per, "model_per", ("class", "sequence"))
        return class_of if self.model_per == "class" else np.arange(len(class_of))
