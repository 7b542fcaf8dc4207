"""What the host need be asked only once for each boundary."""

from collections.abc import Callable

from wit_world.imports import evidence

from .names import MirroredTable, TableName
from .table import Table

# New partitions keep bringing new layouts.
MAX_LAYOUTS = 4096


class Layouts:
    def __init__(self) -> None:
        self._by_id: dict[int, Table] = {}

    def get(self, layout_id: int, fetch: Callable[[], evidence.Table]) -> Table:
        if layout_id not in self._by_id:
            if len(self._by_id) >= MAX_LAYOUTS:
                self._by_id.clear()
            self._by_id[layout_id] = Table(fetch())
        return self._by_id[layout_id]


class Names:
    def __init__(self, kind: type[TableName]) -> None:
        self._kind = kind
        self._by_typed: dict[str, TableName] = {}

    def resolve(self, name: str) -> TableName:
        if isinstance(name, TableName):
            return name
        if name not in self._by_typed:
            self._by_typed[name] = self._kind(name)
        return self._by_typed[name]


class Cache:
    def __init__(self) -> None:
        self.changed_layouts = Layouts()
        self.mirrored_layouts = Layouts()
        self.watched_names = Names(TableName)
        self.mirrored_names = Names(MirroredTable)
