"""What the page may ask. Anything else is refused before it reaches the data."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from .._path import Score

MAX_CORNERS = 100_000
MAX_POINTS = 8192

Index: TypeAlias = Annotated[int, Field(ge=0, lt=2**31)]
Name: TypeAlias = Annotated[str, Field(max_length=1000)]
Number: TypeAlias = Annotated[float, Field(gt=-1e100, lt=1e100)]
Point: TypeAlias = Annotated[list[Number], Field(min_length=2, max_length=2)]
Line: TypeAlias = Annotated[list[Point], Field(max_length=MAX_CORNERS)]
Genes: TypeAlias = Annotated[list[Index], Field(max_length=20)]
Color: TypeAlias = Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


class Pen(Strict):
    """A path and how to score it: the arguments of `PathRanker.rank`."""

    path: Line = Field(default_factory=list)
    score: Score = "fft"
    n_points: Annotated[int, Field(ge=4, le=MAX_POINTS)] = 512
    lag: Annotated[int, Field(ge=1, lt=MAX_POINTS)] = 22
    width: Annotated[Number, Field(gt=0)] | None = None


class Coloring(Strict):
    """By a column of `obs`, by a gene, or by the relevance map of some genes."""

    column: Name | None = None
    gene: Index | None = None
    map: Genes | None = None
    smoothing: Annotated[int, Field(ge=0, le=10)] | None = None
    """None for what suits the method."""


class Message(Strict):
    revision: int = 0
    """Of the embedding that the page shows. Coordinates and indices mean nothing on another."""


class Listing(Message):
    """Asks for the first `limit` genes whose names contain `query`."""

    query: Name = ""
    limit: Index = 50


class Describe(Message):
    type: Literal["describe"]


class OpenDemo(Message):
    type: Literal["open_demo"]


class OpenTables(Message):
    """Comes with two buffers: the embedding table and the feature table."""

    type: Literal["open_tables"]
    names: Annotated[list[Name], Field(min_length=2, max_length=2)]


class Embed(Message):
    type: Literal["embed"]
    basis: Name
    dims: Annotated[list[Index], Field(min_length=2, max_length=2)] | None = None


class Colors(Message, Coloring):
    type: Literal["colors"]


class Cell(Message):
    type: Literal["cell"]
    point: Point
    radius: Number
    column: Name | None = None
    gene: Index | None = None


class Rank(Listing):
    type: Literal["rank"]
    pen: Pen
    plotted: Genes | None = None
    """None for the best few."""
    drawing: bool = False
    paths_set: int = 0
    """As last described. A request that was under way must not undo a path that Python has set since."""


class Relevance(Listing):
    type: Literal["relevance"]
    region: Line


class Arrows(Message):
    type: Literal["arrows"]
    gene: Index
    window: Annotated[list[Point], Field(min_length=2, max_length=2)] | None = None


class ImportPath(Message):
    """Comes with one buffer: the file."""

    type: Literal["import_path"]
    name: Name


class Export(Message):
    type: Literal["export"]
    file: Literal[
        "ranking.csv", "cells.csv", "relevance.csv", "path.json", "path.txt", "figure.png", "figure.svg", "figure.pdf"
    ]
    pen: Pen
    region: Line = Field(default_factory=list)
    plotted: Genes = Field(default_factory=list)
    coloring: Coloring = Coloring()
    palette: list[Color] | None = None


class Code(Message):
    type: Literal["code"]
    pen: Pen
    region: Line = Field(default_factory=list)


Request: TypeAlias = (
    Describe | OpenDemo | OpenTables | Embed | Colors | Cell | Rank | Relevance | Arrows | ImportPath | Export | Code
)
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="type")])


def parse(message: object) -> Request:
    try:
        return _REQUEST.validate_python(message)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "message"
        raise ValueError(f"The request is malformed at {place[:100]}: {first['msg'][:300]}.") from None
