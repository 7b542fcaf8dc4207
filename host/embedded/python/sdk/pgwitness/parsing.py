"""From Postgres's text form to the type that a plugin asks for."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal, getcontext
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin
from uuid import UUID

BOOLEANS = {"t": True, "true": True, "f": False, "false": False}
LEAST_PRECISION = 100


class Parser(NamedTuple):
    parse: Callable[[str], Any]
    expected: str
    allows_null: bool = False


def reset_precision() -> None:
    getcontext().prec = LEAST_PRECISION


def parse_decimal(text: str) -> Decimal:
    number = Decimal(text)
    if not number.is_finite():
        raise ValueError
    # Python rounds each result to the context's precision, and a numeric can be of any length.
    if 4 * len(text) > LEAST_PRECISION:
        context = getcontext()
        context.prec = max(context.prec, 4 * len(text))
    return number


def parse_json(text: str | bytes) -> Any:  # noqa: ANN401
    return json.loads(text, parse_float=parse_decimal)


def _parse_datetime(text: str) -> datetime:
    """UTC unless it says otherwise, so that it can be compared with `committed_at`."""
    at = datetime.fromisoformat(text)
    return at if at.tzinfo else at.replace(tzinfo=UTC)


def _parse_bytea(text: str) -> bytes:
    if not text.startswith("\\x"):
        raise ValueError
    return bytes.fromhex(text[2:])


def _json_parser(kind: type, expected: str) -> Parser:
    def parse(text: str) -> object:
        parsed = parse_json(text)
        if not isinstance(parsed, kind):
            raise ValueError  # noqa: TRY004
        return parsed

    return Parser(parse, expected)


PARSERS: dict[object, Parser] = {
    str: Parser(str, "text"),
    int: Parser(int, "an integer"),
    float: Parser(float, "a number"),
    Decimal: Parser(parse_decimal, "a finite number"),
    bool: Parser(BOOLEANS.__getitem__, "a boolean"),
    datetime: Parser(_parse_datetime, "a date or timestamp"),
    date: Parser(date.fromisoformat, "a date"),
    UUID: Parser(UUID, "a UUID"),
    bytes: Parser(_parse_bytea, "a bytea in hex"),
    dict: _json_parser(dict, "a JSON object"),
    list: _json_parser(list, "a JSON array"),
}


def without_none(kind: object) -> object | None:
    """`T` of `T | None`, and None for any other type."""
    if get_origin(kind) in (Union, UnionType):
        others = [member for member in get_args(kind) if member is not NoneType]
        if len(others) == 1:
            only: object = others[0]
            return only
    return None


@cache
def parser_for(kind: object) -> Parser:
    if inner := without_none(kind):
        return parser_for(inner)._replace(allows_null=True)
    parser = PARSERS.get(get_origin(kind) or kind)
    if parser is None:
        known = ", ".join(getattr(known, "__name__", "") for known in PARSERS)
        raise TypeError(f"a column cannot be read as {kind}; ask for {known} or Value")
    return parser
