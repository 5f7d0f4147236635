"""How numbers are spelled in tables."""

import re

_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "-", "?"})
_TYPESET_MINUS = re.compile("[\u2010-\u2015\u2212\ufe63\uff0d]")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(text: str) -> bool:
    """Whether `text` is a number, with either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


def is_fraction(text: str) -> bool:
    """Whether `text` is a number that is not written as an integer."""
    return is_number(text) and not text.lstrip("+-").isdigit()


def is_word(text: str) -> bool:
    """Whether `text` is neither a number nor a stand-in for one, such as NA or one with a typeset minus."""
    return not is_number(_TYPESET_MINUS.sub("-", text)) and text.lower() not in _MISSING


def may_group_thousands(text: str) -> bool:
    """Whether `text` reads two ways, as 1,234 does."""
    return _THOUSANDS.fullmatch(text) is not None


def counts_up(texts: list[str]) -> bool:
    """Whether `texts` are pandas' 0, 1, 2, … or R's 1, 2, 3, …"""
    return texts[0] in ("0", "1") and all(text == str(number) for number, text in enumerate(texts, int(texts[0])))
