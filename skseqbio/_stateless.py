"""Steps that learn nothing, and so may run once for all folds."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from skseqbio._types import Samples


class SampleTransformer(TransformerMixin, BaseEstimator):
    """Base of transformers that give a list of samples, which no DataFrame could hold."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing, so that a pipeline's ``set_output`` can reach its later steps."""
        return self


class StatelessTransformer(SampleTransformer):
    """Base of transformers whose output for a sample depends on that sample alone."""

    def fit(self, X: Samples, y: ArrayLike | None = None) -> Self:
        """Do nothing: there is nothing to learn."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def flat_steps(estimator: BaseEstimator) -> list[Any]:
    """The estimators in a pipeline and in its nested pipelines. Any other estimator is one step."""
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in flat_steps(step)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def is_stateless(step: Any) -> bool:
    """Whether a transformer, or every step of a pipeline, says that it needs no fitting."""
    return all(
        isinstance(inner, BaseEstimator) and not get_tags(inner).requires_fit
        for inner in flat_steps(step)
    )


def split_stateless(estimator: Any) -> tuple[list[Any], Any]:
    """Unfitted copies of an estimator's leading stateless steps, and of all that follows them."""
    estimator = clone(estimator)
    if not isinstance(estimator, Pipeline):
        return [], estimator
    steps = estimator.steps
    count = next((i for i, (_, s) in enumerate(steps[:-1]) if not is_stateless(s)), len(steps) - 1)
    head = [step for _, step in steps[:count] if step is not None and not isinstance(step, str)]
    if count < len(steps) - 1:
        return head, estimator[count:]
    inner_head, rest = split_stateless(steps[-1][1])
    return head + inner_head, rest


def apply_stateless(steps: list[Any], X: Any, *, are_probes: bool = False) -> Any:
    """Pass ``X`` through the steps that `split_stateless` set apart.

    Training samples go through ``fit_transform``, because a step may check them more strictly than
    probes, as `FaceFinder` does.
    """
    for step in steps:
        needs_no_fit = are_probes and isinstance(step, StatelessTransformer)
        X = step.transform(X) if needs_no_fit else clone(step).fit_transform(X)
    return X
