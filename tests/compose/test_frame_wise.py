import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseqbio import FrameWise
from tests.generated import as_frames, as_two_streams, make_sequences, with_gaps
from tests.transformer_contract import check_transformer_contract

X, y = make_sequences()


def test_contract():
    check_transformer_contract(FrameWise(StandardScaler(copy=False)), X, y)


def test_each_frame_is_labelled_as_its_sample():
    labels = np.concatenate([[label] * len(x) for x, label in zip(X, y, strict=True)])
    lda = LinearDiscriminantAnalysis().fit(np.concatenate(X), labels)
    assert_allclose(
        FrameWise(LinearDiscriminantAnalysis()).fit_transform(X, y)[7], lda.transform(X[7])
    )


def test_only_the_named_streams_change():
    streams = as_two_streams(X)
    first = FrameWise(PCA(1), streams=["b"]).fit_transform(streams)[0]
    assert_array_equal(first["a"], streams[0]["a"])
    assert first["b"].shape == (len(X[0]), 1)
    with pytest.raises(ValueError, match="streams names 'c'"):
        FrameWise(PCA(1), streams=["c"]).fit(streams)


def test_missing_values_stay_missing_unless_imputed():
    gappy = with_gaps(X, 0.1)
    missing = np.isnan(gappy[0])
    assert_array_equal(np.isnan(FrameWise(StandardScaler()).fit_transform(gappy)[0]), missing)
    reduced = FrameWise(make_pipeline(StandardScaler(), PCA(1))).fit_transform(gappy)[0]
    assert_array_equal(np.isnan(reduced[:, 0]), missing.any(axis=1))
    assert np.isfinite(
        FrameWise(make_pipeline(SimpleImputer(), PCA(1))).fit_transform(gappy)[0]
    ).all()
    with pytest.raises(ValueError, match=r"X\[1\] has NaN in every frame, which PCA"):
        FrameWise(PCA(1)).fit(X).transform([X[0], X[1] * [np.nan, 1, 1, 1]])


def test_named_columns_in_another_order_are_refused():
    frames = as_frames(X)
    with pytest.raises(ValueError, match="same order"):
        FrameWise(StandardScaler()).fit(frames).transform([frames[0].iloc[:, ::-1]])
