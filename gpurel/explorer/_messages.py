"""What the page may ask. Anything else is refused before it reaches the data."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter

from ._state import Dims, Name, Number, Point, State, Strict, validated


class OpenDemo(Strict):
    type: Literal["open_demo"]


class OpenTables(Strict):
    """Comes with two buffers: the embedding table and the feature table."""

    type: Literal["open_tables"]
    names: Annotated[list[Name], Field(min_length=2, max_length=2)]


class Describe(Strict):
    """Asks for the cells that a state shows, or a first state; with `basis`, after a move to that embedding."""

    type: Literal["describe"]
    state: State | None = None
    data: Name | None = None
    """For a first state: the data set."""
    basis: Name | None = None
    dims: Dims | None = None
    section: Name | None = None


class Question(Strict):
    """Is answered from the state alone."""

    state: State


class Rank(Question):
    type: Literal["rank"]
    is_drawing: bool = False
    """While the pen is down, a sample of the corridor will do."""


class Relevance(Question):
    type: Literal["relevance"]


class Markers(Question):
    type: Literal["markers"]


class Modules(Question):
    type: Literal["modules"]


class Colors(Question):
    type: Literal["colors"]


class Arrows(Question):
    type: Literal["arrows"]


class Code(Question):
    type: Literal["code"]


class Cell(Question):
    type: Literal["cell"]
    point: Point
    radius: Number


class Import(Question):
    """Comes with one buffer: a path or a saved view."""

    type: Literal["import"]
    name: Name


class Export(Question):
    type: Literal["export"]
    file: Literal[
        "ranking.csv",
        "cells.csv",
        "relevance.csv",
        "markers.csv",
        "modules.csv",
        "path.txt",
        "figure.png",
        "figure.svg",
        "figure.pdf",
    ]


Request: TypeAlias = (
    OpenDemo
    | OpenTables
    | Describe
    | Rank
    | Relevance
    | Markers
    | Modules
    | Colors
    | Arrows
    | Code
    | Cell
    | Import
    | Export
)
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="type")])


def parse(message: object) -> Request:
    return validated(_REQUEST, message, "The request")
