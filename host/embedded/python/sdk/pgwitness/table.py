"""A table's shape."""

from typing import NamedTuple

from wit_world.imports import evidence

from .errors import PluginError, choices


class Column(NamedTuple):
    name: str
    type_name: str
    """The name in `pg_type`, such as `int4` or `timestamptz`."""


class Table:
    """A table or a partition. `root` is the watched table that a partition belongs to."""

    def __init__(self, layout: evidence.Table) -> None:
        self.name: str = layout.name
        self.root: str | None = layout.root
        self.key: tuple[str, ...] = tuple(layout.key)
        self.columns = tuple(Column(column.name, column.type_name) for column in layout.columns)
        self._positions = {column.name: position for position, column in enumerate(self.columns)}

    def __str__(self) -> str:
        return self.name

    def position(self, column: str) -> int:
        """Where a column is among `columns`. One that does not exist is an error."""
        try:
            return self._positions[column]
        except KeyError:
            advice = choices(column, self._positions)
            raise PluginError(f"{self.name} has no column `{column}`; {advice}") from None
