"""Docstring text that several functions share is written once, as in scanpy."""

import re
from collections.abc import Callable
from inspect import cleandoc
from textwrap import indent
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def doc_params(**descriptions: str) -> Callable[[Function], Function]:
    """Replace each docstring line such as `{key, show}` with the entries of those parameters."""

    def entries(line: re.Match[str]) -> str:
        return "\n".join(f"{name}\n{indent(cleandoc(descriptions[name]), '    ')}" for name in line[1].split(", "))

    def decorate(function: Function) -> Function:
        function.__doc__ = re.sub(r"(?m)^\{(\w+(?:, \w+)*)\}$", entries, cleandoc(function.__doc__ or ""))
        return function

    return decorate
