import pytest

import gpurel
from gpurel import _progress
from tests.samples import sample

pytest.importorskip("tqdm")


@pytest.mark.parametrize(
    ("show", "terminal", "shown"), [(None, True, True), (None, False, False), (False, True, False)]
)
def test_long_work_shows_a_bar_in_a_terminal(monkeypatch, capsys, show, terminal, shown):
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.delitem(_progress.sys.modules, "ipykernel", raising=False)
    X, coords, neighbors = sample()
    gpurel.gene_relevance(X, coords, "destiny", neighbors, progress=show)
    assert ("Ranking genes" in capsys.readouterr().err) == shown
