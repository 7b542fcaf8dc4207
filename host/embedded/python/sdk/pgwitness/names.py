"""Table and column names that are known to exist in the boundary."""

import re
from collections.abc import Callable
from typing import Self

from componentize_py_types import Err
from wit_world.imports import boundary, mirror

from .errors import PluginError

TABLE_AND_COLUMN = re.compile(r'(.+)\.("(?:[^"]|"")*"|[^."]+)')


class TableName(str):
    """A watched table, as `schema.name`. It is resolved by SQL's rules, or else is an error."""

    typed: str
    """As it was written. The host wants this form back, as the other has lost its quotes."""

    def __new__(cls, typed: str) -> Self:
        if isinstance(typed, TableName):
            typed = typed.typed
        name = super().__new__(cls, cls._resolve(typed))
        name.typed = typed
        return name

    @staticmethod
    def _resolve(typed: str) -> str:
        return _ask(boundary.resolve_table, typed)

    def column(self, typed: str) -> "ColumnName":
        """One of this table's columns."""
        return ColumnName(f"{self.typed}.{typed}")


class MirroredTable(TableName):
    """A table whose rows can be looked up."""

    @staticmethod
    def _resolve(typed: str) -> str:
        return _ask(mirror.resolve_mirrored_table, typed)


class ColumnName(str):
    """A column's own name, resolved from `table.column` or `schema.table.column`."""

    table: TableName

    def __new__(cls, typed: str) -> Self:
        parts = TABLE_AND_COLUMN.fullmatch(typed)
        if parts is None:
            raise PluginError(
                f"`{typed}` does not name a column: write table.column or schema.table.column"
            )
        table = TableName(parts[1])
        name = super().__new__(cls, _ask(boundary.resolve_column, table, parts[2]))
        name.table = table
        return name


def _ask(resolve: Callable[..., str], *names: str) -> str:
    try:
        return resolve(*names)
    except Err as refusal:
        raise PluginError(refusal.value) from None
