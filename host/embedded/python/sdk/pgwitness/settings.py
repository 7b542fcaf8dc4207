"""Reads the `[settings]` table by a dataclass's annotations.

Readers are made at import, so that an annotation that cannot be read fails the build.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin, get_type_hints

from .errors import PluginError, choices
from .names import ColumnName, MirroredTable, TableName
from .parsing import parse_decimal, without_none

# Takes a value, and the path to it for errors.
Reader = Callable[[Any, str], Any]

WORDS: dict[type, str] = {
    str: "a string",
    int: "an integer",
    Decimal: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def reader_for(kind: Any) -> Reader:  # noqa: ANN401
    origin, arguments = get_origin(kind), get_args(kind)
    if inner := without_none(kind):
        return reader_for(inner)
    if kind in (str, int, bool):
        return lambda value, path: _expect(kind, value, path)
    if kind is Decimal:
        return _read_decimal
    if kind is float:
        return lambda value, path: float(_read_decimal(value, path))
    if kind in (TableName, MirroredTable, ColumnName):
        return _name_reader(kind)
    if origin is Literal and all(isinstance(choice, str) for choice in arguments):
        return _choice_reader(arguments)
    if origin is list:
        return _list_reader(reader_for(arguments[0]))
    if origin is dict and arguments[0] is str:
        return _dict_reader(reader_for(arguments[1]))
    if isinstance(kind, type) and is_dataclass(kind):
        return _dataclass_reader(kind)
    raise TypeError(
        f"a setting cannot be {kind}; use str, int, float, Decimal, bool, TableName, "
        "MirroredTable, ColumnName, a Literal of strings, list[T], dict[str, T], T | None "
        "or a dataclass"
    )


def _expect(kind: type, value: Any, path: str) -> Any:  # noqa: ANN401
    if type(value) is not kind:
        raise PluginError(f"{path}: expected {WORDS[kind]}, but it is {WORDS[type(value)]}")
    return value


def _read_decimal(value: object, path: str) -> Decimal:
    try:
        return parse_decimal(str(value))
    except (ValueError, ArithmeticError):
        raise PluginError(f"{path}: expected a number, but it is {WORDS[type(value)]}") from None


def _name_reader(kind: Callable[[str], str]) -> Reader:
    def read(value: object, path: str) -> str:
        typed = _expect(str, value, path)
        try:
            return kind(typed)
        except PluginError as refusal:
            raise PluginError(f"{path}: {refusal}") from None

    return read


def _choice_reader(known: tuple[str, ...]) -> Reader:
    def read(value: str, path: str) -> str:
        if _expect(str, value, path) not in known:
            raise PluginError(f"{path}: unknown value `{value}`; {choices(value, known)}")
        return value

    return read


def _list_reader(read_item: Reader) -> Reader:
    def read(value: object, path: str) -> list[object]:
        items = enumerate(_expect(list, value, path))
        return [read_item(item, f"{path}[{index}]") for index, item in items]

    return read


def _dict_reader(read_item: Reader) -> Reader:
    def read(value: object, path: str) -> dict[str, object]:
        items = _expect(dict, value, path).items()
        return {key: read_item(item, f"{path}.{key}") for key, item in items}

    return read


def _dataclass_reader(kind: type) -> Reader:
    hints = get_type_hints(kind)
    settable = [field for field in fields(kind) if field.init]
    readers = {field.name: reader_for(hints[field.name]) for field in settable}
    no_default = [it.name for it in settable if it.default is it.default_factory is MISSING]

    def read(value: object, path: str) -> object:
        given = _expect(dict, value, path)
        for key in given:
            if key not in readers:
                raise PluginError(f"{path}: unknown key `{key}`; {choices(key, readers)}")
        arguments = {key: readers[key](item, f"{path}.{key}") for key, item in given.items()}
        for key in no_default:
            if key not in given:
                if without_none(hints[key]) is None:
                    raise PluginError(f"{path}: missing key `{key}`")
                arguments[key] = None
        return kind(**arguments)

    return read
