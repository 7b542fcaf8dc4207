"""A pgwitness plugin in Python: a status column may only move along the listed steps."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.hooks import Description, Notice
from wit_world.imports import boundary, host
from wit_world.imports.evidence import (
    Cell,
    Change,
    Transaction,
    Value_Null,
    Value_Text,
)

PAGE_SIZE = 100

SETTINGS = """\
table = "public.orders"
column = "status"
# Each change that an update may make, as [from, to].
steps = [["new", "paid"], ["paid", "shipped"]]
"""


@dataclass(frozen=True)
class Settings:
    table: str
    column: str
    steps: list[list[str]]


class Hooks(exports.Hooks):
    # Each call gets a new Hooks, so the class holds the settings.
    settings: ClassVar[Settings]

    def describe(self) -> Description:
        summary = "Reports a status that does not move along the listed steps."
        return Description("status-flow", "1.0.0", summary, SETTINGS)

    def configure(self, settings: str) -> list[str]:
        match json.loads(settings):
            case {"table": str(typed), "column": str(column), "steps": list(steps), **others}:
                if others:
                    raise Err(f"unknown settings: {', '.join(map(str, others))}; remove them")
            case _:
                raise Err(f"the settings must look like this:\n{SETTINGS}")
        if not all(map(is_step, steps)):
            raise Err('each of `steps` must be a pair such as ["new", "paid"]')
        table = boundary.resolve_table(typed)
        Hooks.settings = Settings(table, boundary.resolve_column(table, column), steps)
        print(f"checking {len(steps)} steps on {table}", flush=True)
        return [typed]

    def on_transaction(self, tx: Transaction) -> None:
        table, column = self.settings.table, self.settings.column
        # Changed columns are exact, so a large update of other columns needs no images.
        if column in dict(tx.changed_columns(table)):
            for change in changes(tx, table):
                if column in change.changed:
                    self.check(change)

    def on_notice(self, notice: Notice) -> None:
        """Gaps and events do not bear on this policy."""

    def check(self, change: Change) -> None:
        column = self.settings.column
        old, new = text(change.old_row, column), text(change.new_row, column)
        if old is None or new is None:
            message = f"{column} changed, but its value cannot be read"
            host.report(host.Finding("status_unreadable", "gap", "warning", message, [change.seq]))
        elif [old, new] not in self.settings.steps:
            message = f"{column} went from {old} to {new}"
            host.report(host.Finding("bad_step", "violation", "error", message, [change.seq]))


def is_step(step: object) -> bool:
    return isinstance(step, list) and [type(status) for status in step] == [str, str]


def changes(tx: Transaction, table: str) -> Iterator[Change]:
    after_seq = 0
    while page := tx.changes(table, after_seq, PAGE_SIZE):
        yield from page
        after_seq = page[-1].seq


def text(row: list[Cell] | None, column: str) -> str | None:
    """The value's text or `NULL`; None if it is sensitive, cut or otherwise unknown."""
    match next((cell.value for cell in row or [] if cell.column == column), None):
        case Value_Text(value):
            return value
        case Value_Null():
            return "NULL"
        case _:
            return None
