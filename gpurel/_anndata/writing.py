"""Storing results: under a free key, in a known format, and all or nothing."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from .._checks import suggest
from .loading import check_anndata

FORMAT_VERSION = 2
_ALONG_A_PATH = [("obs", "_position"), *(("var", end) for end in ("_effect", "_onset", "_peak", "_pvalue", "_fdr"))]
_COLUMNS = {
    "gene_relevance": [("var", ""), ("var", "_pvalue"), ("var", "_fdr"), ("var", "_explained"), ("obs", "_island")],
    "path_ranking": [("var", "_score"), ("var", "_direction"), *_ALONG_A_PATH],
    "compare_paths": [("obs", "_group"), *_ALONG_A_PATH],
}
"""What each tool adds to its key for the columns whose names users might have taken."""


class StaleError(ValueError):
    """A stored result no longer fits the AnnData that holds it."""


class _Entry(dict[str, Any]):
    """A result in `uns`. Concatenating AnnData objects keeps only the parts that they agree on, at any depth."""

    def __init__(self, parts: Mapping[str, Any], key: str, tool: str) -> None:
        super().__init__({n: _Entry(p, key, tool) if isinstance(p, Mapping) else p for n, p in parts.items()})
        self._key, self._tool = key, tool

    def __missing__(self, name: str) -> Any:
        raise stale(self._key, self._tool, f"it has lost {name!r}, as happens when analysed samples are concatenated")


def stale(key: str, tool: str, cause: str, advice: str = "") -> StaleError:
    return StaleError(f"The result {key!r} is stale: {cause}. Run gpurel.tl.{tool} again{advice}.")


def check_writable(adata: AnnData, key: str, tool: str, copy: bool = False) -> None:
    """Refuse, before any work, what would keep `gpurel.tl.<tool>` from storing its result under `key`."""
    check_anndata(adata)
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added must be a name without a slash, which files cannot store; got {key!r}.")
    if key in adata.uns and _tool_of(adata.uns[key]) != tool:
        raise ValueError(f"adata.uns[{key!r}] holds something else, which would be lost. Choose another key_added.")
    if (
        key not in adata.uns and f"{key}_index" not in adata.var.columns and f"{key}_checksum" not in adata.obsm
    ):  # No earlier run has left these.
        for slot, suffix in _COLUMNS.get(tool, ()):
            if key + suffix in getattr(adata, slot).columns:
                raise ValueError(
                    f"adata.{slot}[{key + suffix!r}] holds something else, which would be lost. "
                    "Choose another key_added."
                )
    if adata.isbacked and (copy or adata.is_view):
        raise ValueError(
            "A copy or a view of an AnnData on disk cannot take results. Pass the whole one with copy=False, "
            "or call .to_memory() first."
        )


def write_result(adata: AnnData, key: str, tool: str, entry: Mapping[str, Any], **slots: Mapping[str, Any]) -> None:
    """Store `entry` in `uns[key]` and the items of `slots` (var=…, obsm=…). An interruption undoes all of it.

    An item that is None is removed.
    """
    slots = {**slots, "uns": {key: {"tool": tool, "format_version": FORMAT_VERSION, **entry}}}
    items = [(slot, name, value) for slot, values in slots.items() for name, value in values.items()]
    before = {(slot, name): getattr(adata, slot)[name] for slot, name, _ in items if name in getattr(adata, slot)}
    try:
        for slot, name, value in items:
            if value is not None:
                getattr(adata, slot)[name] = value
            elif (slot, name) in before:
                del getattr(adata, slot)[name]
    except BaseException:
        for slot, name, _ in items:
            if (slot, name) in before:
                getattr(adata, slot)[name] = before[slot, name]
            elif name in getattr(adata, slot):
                del getattr(adata, slot)[name]
        raise


def result_keys(adata: AnnData, tool: str = "gene_relevance") -> list[str]:
    """The keys under which `gpurel.tl.<tool>` has stored results."""
    check_anndata(adata)
    return [key for key, entry in adata.uns.items() if _tool_of(entry) == tool]


def read_result(adata: AnnData, key: str, tool: str) -> Mapping[str, Any]:
    """What `write_result` put in `uns[key]`."""
    if key not in (keys := result_keys(adata, tool)):
        advice = suggest(key, keys) if keys else f"Run gpurel.tl.{tool} first."
        raise ValueError(f"adata.uns has no result of tl.{tool} under the key {key!r}. {advice}")
    entry = _Entry(adata.uns[key], key, tool)
    if (version := int(entry["format_version"])) > FORMAT_VERSION:
        raise ValueError(
            f"adata.uns[{key!r}] has format version {version}, and this gpurel reads up to {FORMAT_VERSION}. "
            f"Upgrade gpurel, or run gpurel.tl.{tool} again."
        )
    return entry


def _tool_of(entry: object) -> str | None:
    return entry.get("tool") if isinstance(entry, Mapping) else None
