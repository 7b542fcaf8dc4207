"""A row, whose values are decoded only when they are asked for."""

from typing import TYPE_CHECKING, TypeVar

from . import packed
from .errors import Unreadable
from .parsing import parser_for
from .table import Table
from .value import WHY_NO_TEXT, Value

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

EXACT_TYPES = ("numeric", "int8")


class Row:
    """A row of a change, or one that a lookup found. Columns are named without quotes."""

    __slots__ = ("_bytes", "_image", "table")

    def __init__(self, table: Table, change: bytes, image: int) -> None:
        self.table = table
        self._bytes = change
        self._image = image

    def get(self, column: str, kind: "TypeForm[T]") -> T:
        """A column's value as `kind`. Ask for `kind | None` to allow NULL.

        A value that is sensitive, cut, not sent or absent raises `Unreadable`, and is never None.
        To handle those yourself, ask for a `Value`.
        """
        position = self.table.position(column)
        found, content = packed.cell(self._bytes, self._image, position)
        if found == "not_sent":
            old = packed.cell(self._bytes, packed.OLD, position)
            if old[0] != "absent":
                found, content = old
        if kind is Value:
            return Value(found, content)  # type: ignore[return-value]
        parse, expected, allows_null = parser_for(kind)  # type: ignore[arg-type]
        if parse is float and self.table.columns[position].type_name in EXACT_TYPES:
            raise self._unreadable(column, "a float would round it; read it as a decimal")
        if found == "null" and allows_null:
            return None  # type: ignore[return-value]
        if found != "text":
            raise self._unreadable(column, WHY_NO_TEXT[found])
        try:
            value: T = parse(content.decode())
        except (ValueError, KeyError, ArithmeticError):
            raise self._unreadable(column, f"it is not {expected}") from None
        return value

    def values(self) -> dict[str, Value]:
        """Every column with its value."""
        return {column.name: self.get(column.name, Value) for column in self.table.columns}

    @property
    def key(self) -> dict[str, Value]:
        """The primary key. Empty if the table has none."""
        return {column: self.get(column, Value) for column in self.table.key}

    def _place(self) -> str:
        (seq,) = packed.read_u64(self._bytes, packed.SEQ_AT)
        return f"the {'old' if self._image == packed.OLD else 'new'} row of change {seq}"

    def _unreadable(self, column: str, cause: str) -> Unreadable:
        return Unreadable(f"cannot read {self.table}.{column} in {self._place()}: {cause}")


class FoundRow(Row):
    __slots__ = ()

    def _place(self) -> str:
        return "the row that was looked up"
