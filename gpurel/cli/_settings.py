"""The settings that a result was stored with, in words for the report."""

from typing import Any

import numpy as np
from anndata import AnnData


def describe(adata: AnnData, key: str, **given: Any) -> dict[str, str]:
    """Each under its heading. `given` adds arguments that the tool does not store."""
    params = {name: value for name, value in given.items() if value is not None} | adata.uns[key]["params"]
    has_test = params.get("score", "trend") == "trend"

    def names(name: str) -> list[Any]:
        return np.atleast_1d(params.get(name, [])).tolist()

    matrix = f"The layer {params['layer']}" if "layer" in params else "raw.X" if params["use_raw"] else "X"
    total = params.get("normalize")
    scaling = f"each cell scaled to a total of {total:,.0f}, then log1p" if total else "taken as they are"
    kinds = {name: "a number" if adata.obs[name].dtype.kind in "iuf" else "labels" for name in names("covariates")}
    settings = {
        "Values": f"{matrix}, {scaling}",
        "Embedding": "basis" in params and f"{params['basis']}, in {len(names('dims'))} dimensions",
        "Pseudotime": " and ".join(names("pseudotime")),
        "Clusters": " → ".join(names("clusters")),
        "Method": params.get("score") or (key == "relevance" and params["method"]),
        "Depth": has_test and _DEPTH.get(params.get("depth")),
        "Covariates": ", ".join(f"{name} (as {kind})" for name, kind in kinds.items()),
        "Sections": "library_key" in params and f"From the column {params['library_key']!r}, each in its own frame",
        "p-values": has_test and _INDEPENDENT.get(params.get("independent")),
    }
    if "sample_key" in params:
        settings["Unit of the test"] = f"Samples, from the column {params['sample_key']!r}"
    elif key in ("conditions", "path_comparison"):
        settings["Unit of the test"] = "Cells, so the p-values speak of these samples only, not of other donors"
    return {name: text for name, text in settings.items() if text}


_DEPTH: dict[Any, str] = {
    True: "Adjusted for, by the number of genes that a cell detects",
    False: "Not adjusted for",
    "auto": "Adjusted for if the values come from counts",
}
_INDEPENDENT: dict[Any, str] = {
    True: "Take the cells' positions as independent of these genes",
    False: "Allow for positions that were computed from these same genes",
}
