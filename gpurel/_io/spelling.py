"""How tables spell numbers, and the headers of names, labels and coordinates."""

import re
from collections import defaultdict

import numpy as np

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "-", "?"})
NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_MEANT_AS_NUMBER = re.compile(rf"{NUMBER.pattern}|[(−–+-]?\d+([.,\s']\d+)*(e[−–+-]?\d+)?[%)-]?")

INDEX = re.compile(r"(?i)|unnamed: \d+(\.\d+)?|\.\.\.\d+|rn|index|level_0|row[ _.]?(names?|ids?)")
CELL_NAMES = re.compile(
    rf"{INDEX.pattern}|id|label|((cell|spot)[ _.]?)?barcodes?"
    r"|(cells?|spots?|obs|entity|object|event|nucleus)[ _.]*(ids?|names?|number|index|label|#)?"
)
ANY_NAMES = re.compile(rf"{CELL_NAMES.pattern}|(gene|feature|entrez|symbol)s?[ _.]?(id|name|symbol)?")
IMAGES = re.compile(r"(?i)(fov|image|roi|slide|sample)[ _.]?(id|name|number)?|orig\.ident")
SYMBOLS = re.compile(r"(?i)(\w+[ _.]?)?symbols?|(gene|feature)[ _.]?(short_)?names?")
# Columns that describe cells even where they hold numbers, as Seurat, scanpy and imaging software call them.
LABELS = re.compile(
    rf"{IMAGES.pattern}|class|desc|label|ident|cell[ _.]?(type|id)|seurat_clusters|(leiden|louvain).*|.*_snn_res\..*"
    r"|(cluster|batch|sample|donor|patient|condition|replicate|fov)s?([ _.]?(id|label|number))?|objectnumber|total|sum"
    r"|n(count_.*|feature_.*|umi|genes?)|(log1p_)?(total_counts|n_genes|n_counts).*|(percent|pct_counts|subsets)[._].*"
    r"|detected|size.?factors?|event_length|(s|g2m)[._]score|.*doublets?([._]?scores?)?|(scdblfinder\.|pann_).*|__\w+"
)
NO_GENES = re.compile(rf"{LABELS.pattern}|(.*pseudo)?time|.*(umap|t-?sne)[ _.-]?\d")  # These may be coordinates.
TISSUE = re.compile(r"(?i)pxl|image|spatial|cent(roid|er|re)|global")

_AXES = {"x": 0, "col": 0, "y": 1, "row": 1, "z": 2}
_LIKELY_STEMS = ("^@$", "umap", "sne", "pxl|@.global", "image|spatial|centroid|center_?@|centre_?@", "coord")
UNNAMED = len(_LIKELY_STEMS)


def is_word(text: str) -> bool:
    """Whether `text` is neither a number nor meant as one, as NA, 1,234.5 and 12% are."""
    return not _MEANT_AS_NUMBER.fullmatch(text) and text.lower() not in MISSING


def counts_up(numbers: np.ndarray) -> bool:
    """Whether these are pandas' 0, 1, 2, … or R's 1, 2, 3, …"""
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def find_axes(header: dict[int, str]) -> list[tuple[int, list[int]]]:
    """Columns such as UMAP_1 and UMAP_2, or x_centroid and y_centroid, after their rank, the likeliest first."""
    families = defaultdict(list)  # By their stem, which has @ in place of x or y.
    for column, name in header.items():
        name = re.sub(r"(?<=[a-z])(?=[XYZ])|(?<=^image)|(?<=^[xyzXYZ])(?=[cC]oord|[pP]os)", "_", name).lower()
        name = re.sub(r"^x_(?=[a-z]+[_.-]?\d+$)", "", name)  # scanpy's X_umap1 is no x.
        if axis := re.search(r"(?<![a-z])([xyz]|col|row)(?![a-z\d])", name):
            stem = f"{name[: axis.start()]}@{name[axis.end() :]}{' in a grid' * (len(axis[1]) > 1)}"
            families[stem].append((_AXES[axis[1]], column))
        elif numbered := re.fullmatch(r"(.*?)(\d+)", name):
            families[numbered[1]].append((int(numbered[2]), column))
    found = []
    for stem, members in families.items():
        numbers, columns = np.array(sorted(members), object).T
        if len(numbers) > 1 and counts_up(numbers) and not ("@" in stem and numbers[0]):
            ranks = (rank for rank, likely in enumerate(_LIKELY_STEMS) if re.search(likely, stem))
            found.append((next(ranks, UNNAMED + ("@" not in stem)), list(columns)))
    return sorted(found)
