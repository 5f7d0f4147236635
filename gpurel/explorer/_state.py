"""The state of a view: all that the user has chosen. The page keeps it, and every request brings it along."""

from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from .._path import Score

MAX_CORNERS = 100_000
MAX_POINTS = 8192
MAX_PLOTTED = 10
SCORING = ("score", "n_points", "lag", "width")
"""The fields that are arguments of `tl.path_ranking`."""

Index: TypeAlias = Annotated[int, Field(ge=0, lt=2**31)]
Name: TypeAlias = Annotated[str, Field(max_length=1000)]
Number: TypeAlias = Annotated[float, Field(gt=-1e100, lt=1e100)]
Point: TypeAlias = Annotated[list[Number], Field(min_length=2, max_length=2)]
Line: TypeAlias = Annotated[list[Point], Field(max_length=MAX_CORNERS)]
Dims: TypeAlias = Annotated[list[Index], Field(min_length=2, max_length=2)]
Color: TypeAlias = Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]

_T = TypeVar("_T")


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class Group(Strict):
    """The cells that have one label in a column of `obs`, or that lie on one island."""

    column: Name
    label: Name


class Sketch(Strict):
    """The part of the state that has a meaning on one embedding, or on one of its sections, only."""

    basis: Name | None = None
    dims: Dims | None = None
    section: Name | None = None
    """None for all, which lie side by side."""
    path: Line = Field(default_factory=list)
    width: Annotated[Number, Field(gt=0)] | None = None
    lasso: Line = Field(default_factory=list)
    group: Group | None = None
    """The selection, unless there is a lasso."""
    path_checksum: int | None = None
    lasso_checksum: int | None = None
    """Of the cells' coordinates when each was drawn."""
    window: Annotated[list[Point], Field(min_length=2, max_length=2)] | None = None
    """Two opposite corners of what is in view, or None for all cells."""
    wants_relevance: bool = False
    module: Name | None = None
    """None lists the genes of all."""


class State(Sketch):
    """Genes go by name, so a state outlasts a change of the data."""

    data: Name | None = None
    """Which of the session's data sets is shown. None stands for the one that it began with."""
    other_sketches: list[Sketch] = Field(default_factory=list)
    """Of the embeddings that were shown before, the latest first."""

    pseudotime: Name | None = None
    """The column of `obs` that is ranked along, in place of the path."""
    score: Score = "trend"
    n_points: Annotated[int, Field(ge=4, le=MAX_POINTS)] = 512
    lag: Annotated[int, Field(ge=1, lt=MAX_POINTS)] = 22
    plotted: Annotated[list[Name], Field(max_length=MAX_PLOTTED)] | None = None
    """None for the best few."""
    one_axis: bool = False

    color_by: Literal["column", "gene", "map", "module"] = "column"
    column: Name | None = None
    gene: Name | None = None
    arrows: bool = False
    smoothing: Annotated[int, Field(ge=0, le=10)] | None = None
    """Of the map. None for what suits the method."""
    edited_colors: dict[Name, dict[Name, Color]] = Field(default_factory=dict)
    """By the legend's title and the class."""
    point_size: Annotated[float, Field(ge=1, le=16)] = 4
    opacity: Annotated[float, Field(gt=0, le=1)] = 0.85
    line_width: Annotated[float, Field(gt=0, le=8)] = 2.5
    outline: bool = True

    tool: Literal["draw", "lasso", "pan"] = "draw"
    tab: Literal["path", "relevance", "modules"] = "path"
    query: Name = ""
    limit: Index = 50

    @property
    def scoring(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SCORING} | ({} if self.pseudotime is None else {"width": None})

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def moved_to(self, basis: str, dims: list[int] | None, section: str | None = None) -> Self:
        """On another embedding, with what was drawn there before. Without `dims`, any of its sketches will do."""
        sketches = [Sketch(**self.model_dump(include=set(Sketch.model_fields))), *self.other_sketches]
        alike = [sketch for sketch in sketches if sketch.basis == basis and dims in (None, sketch.dims)]
        matches = (sketch for sketch in alike if dims is None or sketch.section == section)
        shown = next(matches, Sketch(basis=basis, dims=dims, section=section))
        others = [
            sketch for sketch in sketches if sketch is not shown and (sketch.path or sketch.lasso or sketch.group)
        ]
        # All sections of an embedding share its relevance and its modules.
        latest = next((sketch for sketch in alike if sketch.dims == shown.dims), shown)
        shared = {"wants_relevance": latest.wants_relevance, "module": latest.module}
        return self.changed(**dict(shown) | shared, other_sketches=others)


def validated(adapter: TypeAdapter[_T], value: object, what: str) -> _T:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "its top"
        raise ValueError(f"{what} is malformed at {place[:100]}: {first['msg'][:300]}.") from None


_STATE = TypeAdapter(State)


def parse_state(value: object, what: str = "The view") -> State:
    return validated(_STATE, value, what)
