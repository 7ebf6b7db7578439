"""Several kinds of features of each sample, as named streams."""

from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skseqbio._samples import as_dicts, as_samples, holds_streams, split_streams
from skseqbio._stateless import SampleTransformer, is_stateless
from skseqbio._types import Samples


class StreamUnion(SampleTransformer):
    """Apply several transformers to each sample, and return a dict of their results.

    scikit-learn's `FeatureUnion` would silently join such sequences along time.

    Parameters
    ----------
    transformer_list : list of (str, transformer)
        Each name becomes a stream, and its parameters are reached as ``name__parameter``.
        "passthrough" gives the sample itself, and "drop" leaves the stream out. A transformer that
        itself returns streams adds each as ``name_stream``.

    Attributes
    ----------
    named_transformers_ : dict
        The fitted transformers. If none of them learns anything, `transform` needs no `fit`.
    """

    def __init__(
        self, transformer_list: list[tuple[str, BaseEstimator | Literal["passthrough", "drop"]]]
    ) -> None:
        self.transformer_list = transformer_list

    def fit(self, X: Samples, y: ArrayLike | None = None) -> Self:
        """Fit a copy of each transformer."""
        samples = as_samples(X)
        self.named_transformers_ = {
            name: part if is_stateless(part) else part.fit(samples, y)
            for name, part in self._unfitted().items()
        }
        return self

    def fit_transform(self, X: Samples, y: ArrayLike | None = None) -> list[dict[str, Any]]:
        """Fit a copy of each transformer, and return a dict of streams for each sample."""
        samples, parts = as_samples(X), self._unfitted()
        outputs = {name: part.fit_transform(samples, y) for name, part in parts.items()}
        self.named_transformers_ = parts
        return _joined(outputs, len(samples))

    def transform(self, X: Samples) -> list[dict[str, Any]]:
        """Return a dict of streams for each sample."""
        check_is_fitted(self)
        samples = as_samples(X)
        parts = getattr(self, "named_transformers_", None)
        if parts is None or is_stateless(self):
            parts = self._unfitted()
        outputs = {name: part.transform(samples) for name, part in parts.items()}
        return _joined(outputs, len(samples))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with ``deep``, also each transformer by name, and its parameters."""
        params = super().get_params(deep=False)
        for name, part in self.transformer_list if deep else ():
            params[name] = part
            if isinstance(part, BaseEstimator):
                params.update({f"{name}__{key}": v for key, v in part.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or replace a transformer by its name."""
        self.transformer_list = params.pop("transformer_list", self.transformer_list)
        if any(name in params for name, _ in self.transformer_list):
            self.transformer_list = [(n, params.pop(n, part)) for n, part in self.transformer_list]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = not all(is_stateless(part) for _, part in self.transformer_list)
        tags.input_tags.two_d_array = False
        return tags

    def _unfitted(self) -> dict[str, Any]:
        names = [name for name, _ in self.transformer_list]
        for name in names:
            if names.count(name) > 1 or "__" in name or name == "transformer_list":
                raise ValueError(
                    f"StreamUnion cannot use the name {name!r}. Names must differ, hold no '__', "
                    "and not be 'transformer_list'."
                )
        parts = {
            name: FunctionTransformer() if part == "passthrough" else clone(part)
            for name, part in self.transformer_list
            if part != "drop"
        }
        if not parts:
            raise ValueError("StreamUnion needs at least one transformer that is not dropped.")
        return parts


def _joined(outputs: dict[str, Any], n_samples: int) -> list[dict[str, Any]]:
    streams: dict[str, list[Any]] = {}
    for name, output in outputs.items():
        samples = as_samples(output)
        if len(samples) != n_samples:
            raise ValueError(
                f"The transformer {name!r} turned {n_samples} samples into {len(samples)}."
            )
        new = {name: samples}
        if holds_streams(samples):
            new = {f"{name}_{inner}": parts for inner, parts in split_streams(samples).items()}
        if clashes := sorted(new.keys() & streams.keys()):
            raise ValueError(f"Two transformers of StreamUnion give the stream {clashes[0]!r}.")
        streams.update(new)
    return as_dicts(streams)
