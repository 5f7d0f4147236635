import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gpurel

from . import plain

X, COORDS, PATH = plain.scene()
PLOTS = [gpurel.pl.path, gpurel.pl.path_profiles, gpurel.pl.path_heatmap, gpurel.pl.path_overview]


@pytest.fixture
def ranked(adata):
    gpurel.tl.path_ranking(adata, PATH, score="fft", n_points=64, backend="cpu")
    yield adata
    plt.close("all")


@pytest.mark.parametrize("color", [None, "side"])
def test_the_path_is_drawn_with_its_cells_outlined(ranked, color):
    ax = gpurel.pl.path(ranked, color=color, show=False)
    outlined = ax.collections[-1]
    used = np.unique(plain.nearest(plain.resample(PATH, 64), COORDS))
    assert sorted(outlined.get_offsets().tolist()) == sorted(COORDS[used].tolist())
    assert outlined.get_linewidths()[0] > 0
    np.testing.assert_allclose(ax.lines[0].get_xydata()[[0, -1]], PATH[[0, -1]])


def test_profiles_show_the_scored_values(ranked):
    axes = gpurel.pl.path_profiles(ranked, ["g5", "g0"], show=False)
    expected = plain.profiles(X, COORDS, plain.resample(PATH, 64))
    for ax, gene in zip(axes, [5, 0], strict=True):
        assert ax.get_title() == f"g{gene} ({plain.fft_score(expected[:, gene]):.3f})"
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), expected[:, gene])


def test_the_heat_map_is_ordered_by_peak(ranked):
    ax = gpurel.pl.path_heatmap(ranked, slice(None), show=False)
    names, rows = [label.get_text() for label in ax.get_yticklabels()], ax.images[0].get_array()
    assert names[-2:] == ["g1", "g2"]
    assert not rows[-2:].any()
    peaks = ranked.var["path_peak"][names[:-2]]
    assert peaks.is_monotonic_increasing
    np.testing.assert_allclose(rows[:-2].argmax(axis=1) / (rows.shape[1] - 1), peaks, atol=0.021)


@pytest.mark.parametrize(("n_dims", "score"), [(1, "fft"), (1, "trend"), (3, "trend")])
@pytest.mark.parametrize("plot", PLOTS)
def test_any_dimensions_and_odd_names_render(adata, plot, n_dims, score):
    _, adata.obsm["X_umap"], path = plain.scene(n_dims=n_dims)
    adata.var_names = [rf"$\oops{gene}$" for gene in range(adata.n_vars)]
    gpurel.tl.path_ranking(adata, path, dims=n_dims, score=score, width=0.2, backend="cpu")
    picture = io.BytesIO()
    plot(adata, return_fig=True).savefig(picture, dpi=30, format="raw")
    plt.close("all")
    assert len(set(picture.getvalue())) > 50


@pytest.mark.parametrize("plot", PLOTS[1:])
def test_an_error_leaves_no_figure(ranked, plot):
    plt.close("all")
    with pytest.raises(ValueError, match="Unknown gene"):
        plot(ranked, ["g55"], show=False)
    assert not plt.get_fignums()
