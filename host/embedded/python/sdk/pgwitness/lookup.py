"""Rows of the mirrored tables."""

from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

from componentize_py_types import Err
from wit_world.imports import evidence, mirror

from . import packed
from .cache import Cache
from .errors import PluginError, RowUnknown
from .row import FoundRow, Row
from .value import Value

KeyPart = str | int | Decimal | UUID | date | Value | None


def find(
    source: evidence.Transaction,
    cache: Cache,
    table: str,
    key: tuple[KeyPart, ...],
    when: mirror.Moment,
) -> Row | None:
    name = cache.mirrored_names.resolve(table)
    # No primary key holds a NULL.
    if any(part is None or (isinstance(part, Value) and part.kind == "null") for part in key):
        return None
    try:
        answer = mirror.packed_lookup(source, name, [_text(part) for part in key], when)
    except Err as refusal:
        raise PluginError(refusal.value) from None
    if isinstance(answer, mirror.PackedAnswer_Missing):
        return None
    if isinstance(answer, mirror.PackedAnswer_Unknown):
        raise RowUnknown(f"a row of {name} is not known: {answer.value}")
    layout_id, row = answer.value
    layout = cache.mirrored_layouts.get(layout_id, lambda: mirror.layout(source, name))
    return FoundRow(layout, row, packed.NEW)


def _text(part: KeyPart) -> str:
    """The host compares keys as Postgres prints them, so a type it prints otherwise is refused."""
    if isinstance(part, bool):
        return "t" if part else "f"
    if isinstance(part, (str, int, UUID, date)) and not isinstance(part, datetime):
        return str(part)
    if isinstance(part, Decimal):
        return format(part, "f")
    if isinstance(part, Value):
        return part.text
    raise TypeError(f"a key cannot be {type(part).__name__}; give the column's text")
