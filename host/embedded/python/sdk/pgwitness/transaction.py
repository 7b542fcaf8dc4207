"""A committed transaction. Each part is fetched from the host on first use."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from wit_world.imports import evidence, mirror

from . import lookup, packed
from .cache import Cache
from .change import OPERATIONS, Change, Operation
from .lookup import KeyPart
from .parsing import parse_json
from .row import Row
from .table import Table

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NUMBERS_PER_TABLE = 6


@dataclass(slots=True)
class Counts:
    """Exact over all changes, whether or not their images were kept."""

    inserts: int
    updates: int
    deletes: int
    truncates: int

    @property
    def total(self) -> int:
        return self.inserts + self.updates + self.deletes + self.truncates


@dataclass(slots=True)
class ChangedTable:
    table: Table
    counts: Counts
    kept: int
    """How many of its changes have their images kept."""


@dataclass(slots=True)
class Message:
    """A transactional logical message. Any role can emit one, so do not trust its content."""

    prefix: str
    content: bytes
    after_seq: int

    def json(self) -> Any:  # noqa: ANN401
        """The content as JSON, with each fraction as a `Decimal`."""
        return parse_json(self.content)


class Transaction:
    """Valid only during the call. A table's name follows SQL, and includes its partitions."""

    def __init__(self, source: evidence.Transaction, cache: Cache) -> None:
        self._source = source
        self._cache = cache
        self._tables: tuple[ChangedTable, ...] | None = None

    @property
    def commit_lsn(self) -> int:
        return self._source.commit_lsn()

    @property
    def xid(self) -> int:
        return self._source.xid()

    @property
    def committed_at(self) -> datetime:
        return EPOCH + timedelta(microseconds=self._source.committed_at())

    @property
    def attribution(self) -> str:
        """Such as `bound`, `unattributed` or `forged_marker`."""
        return self._source.attribution()

    @property
    def action(self) -> dict[str, str] | None:
        """The ledger row, by column. Trust it only when the attribution is `bound`."""
        return dict(self._source.action()) or None

    @property
    def flags(self) -> list[str]:
        """Such as `images_truncated` or `truncate:public.orders`."""
        return self._source.flag_names()

    @property
    def changes_digest(self) -> str:
        return self._source.changes_digest()

    def messages(self) -> list[Message]:
        return [Message(it.prefix, it.content, it.after_seq) for it in self._source.messages()]

    def tables(self) -> tuple[ChangedTable, ...]:
        """Each table with a change, partitions on their own."""
        if self._tables is None:
            self._tables = tuple(self._fetch_tables())
        return self._tables

    def counts(self, table: str | None = None) -> Counts:
        """Of one table, or of all."""
        counts = Counts(0, 0, 0, 0)
        for _, entry in self._matching(table):
            counts.inserts += entry.counts.inserts
            counts.updates += entry.counts.updates
            counts.deletes += entry.counts.deletes
            counts.truncates += entry.counts.truncates
        return counts

    def changed_columns(self, table: str) -> dict[str, int]:
        """For each column that updates changed, how many did. Exact."""
        if not self.counts(table).updates:
            return {}
        return dict(self._source.changed_columns(self._cache.watched_names.resolve(table)))

    def changes(self, table: str | None = None, *only: Operation) -> Iterator[Change]:
        """The kept changes of one table or of all, in order, and `only` of some operations."""
        for operation in only:
            if operation not in OPERATIONS.values():
                raise ValueError(f"`{operation}` is not insert, update, delete or truncate")
        # A table with nothing to show is not read, so what was cut from it makes no gap.
        entries = {
            index: entry
            for index, entry in self._matching(table)
            if not only or any(getattr(entry.counts, f"{operation}s") for operation in only)
        }
        codes = {code for code, name in OPERATIONS.items() if not only or name in only}
        return self._read(entries, codes)

    def inserts(self, table: str) -> Iterator[Change]:
        return self.changes(table, "insert")

    def updates(self, table: str) -> Iterator[Change]:
        return self.changes(table, "update")

    def deletes(self, table: str) -> Iterator[Change]:
        """A truncate is not among them."""
        return self.changes(table, "delete")

    def lookup(self, table: str, *key: KeyPart) -> Row | None:
        """The row with this primary key just after the transaction, or None if there was none.

        Raises `RowUnknown` when the host cannot tell.
        """
        return lookup.find(self._source, self._cache, table, key, mirror.Moment.AFTER)

    def lookup_before(self, table: str, *key: KeyPart) -> Row | None:
        """As `lookup`, just before the transaction."""
        return lookup.find(self._source, self._cache, table, key, mirror.Moment.BEFORE)

    def _fetch_tables(self) -> Iterator[ChangedTable]:
        numbers = self._source.packed_tables()
        for index, start in enumerate(range(0, len(numbers), NUMBERS_PER_TABLE)):
            layout_id, *counts, kept = numbers[start : start + NUMBERS_PER_TABLE]
            fetch = partial(self._source.table_at, index)
            table = self._cache.changed_layouts.get(layout_id, fetch)
            yield ChangedTable(table, Counts(*counts), kept)

    def _matching(self, table: str | None) -> list[tuple[int, ChangedTable]]:
        if table is None:
            return list(enumerate(self.tables()))
        name = self._cache.watched_names.resolve(table)
        entries = enumerate(self.tables())
        return [(index, it) for index, it in entries if name in (it.table.name, it.table.root)]

    def _read(self, entries: dict[int, ChangedTable], codes: set[int]) -> Iterator[Change]:
        # By the exact count, not the kept one: the host must see that cut changes were wanted.
        unread = sum(entry.counts.total for entry in entries.values())
        after_seq = 0
        while unread > 0 and (page := self._source.packed_page(list(entries), after_seq)):
            start = end = 0
            while end < len(page):
                index, size = packed.read_two_u32(page, end)
                start = end + 4
                end = start + size
                unread -= 1
                if page[start + packed.OP_AT] in codes:
                    image = page[start + packed.IMAGES_AT] & packed.NEW or packed.OLD
                    # A copy, so that a change that is held does not hold its page.
                    yield Change(entries[index].table, page[start:end], image)
            (after_seq,) = packed.read_u64(page, start + packed.SEQ_AT)
