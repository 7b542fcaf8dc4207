"""One changed row, or one truncated table."""

from typing import TYPE_CHECKING, Literal, TypeVar

from . import packed
from .row import Row
from .value import Value

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

Operation = Literal["insert", "update", "delete", "truncate"]

OPERATIONS: dict[int, Operation] = {
    ord("I"): "insert",
    ord("U"): "update",
    ord("D"): "delete",
    ord("T"): "truncate",
}


class Change(Row):
    """As a `Row` it is the new row, or for a delete the removed one."""

    __slots__ = ()

    @property
    def seq(self) -> int:
        """The position in the transaction, from 1."""
        seq: int = packed.read_u64(self._bytes, packed.SEQ_AT)[0]
        return seq

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self._bytes[packed.OP_AT]]

    @property
    def old_row(self) -> Row | None:
        """Under the flag `old_image_missing:<table>` it can be None or hold only the key."""
        return self._row(packed.OLD)

    @property
    def new_row(self) -> Row | None:
        return self._row(packed.NEW)

    @property
    def key(self) -> dict[str, Value]:
        """The primary key before the change, or an insert's. Empty for a truncate."""
        row = self.old_row or self.new_row
        return row.key if row else {}

    def get_old(self, column: str, kind: "TypeForm[T]") -> T:
        """As `get`, from the old row."""
        return Row(self.table, self._bytes, packed.OLD).get(column, kind)

    def changed(self, column: str) -> bool:
        """Whether this is an update that changed the column. It works for sensitive ones too."""
        return packed.is_changed(self._bytes, self.table.position(column))

    def changed_columns(self) -> list[str]:
        return [column.name for column in self.table.columns if self.changed(column.name)]

    def _row(self, image: int) -> Row | None:
        is_present = self._bytes[packed.IMAGES_AT] & image
        return Row(self.table, self._bytes, image) if is_present else None
