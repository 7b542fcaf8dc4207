"""Reports what each part of the library gives. probe.js must give the same findings."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from pgwitness import (
    ColumnName,
    MirroredTable,
    Notice,
    Plugin,
    PluginError,
    Report,
    Row,
    TableName,
    Transaction,
    Value,
    boundary,
    export,
    log,
    state,
)

KINDS: dict[str, Any] = {
    "text": str,
    "integer": int,
    "decimal": Decimal,
    "nullable": Decimal | None,
    "float": float,
    "boolean": bool,
    "timestamp": datetime,
    "json": dict,
}


@dataclass
class Rule:
    column: ColumnName
    limit: Decimal


class Probe(Plugin):
    """Reports what the library gives."""

    part: Literal[
        "settings", "facts", "changes", "values", "sum", "lookups", "state", "unfinished", "failure"
    ]
    table: TableName | None
    orders: MirroredTable | None
    rules: list[Rule] = field(default_factory=list)
    caps: dict[str, int] = field(default_factory=dict)
    strict: bool = False

    def configure(self) -> list[TableName] | None:
        return [self.table] if self.table else None

    def on_transaction(self, tx: Transaction, report: Report) -> None:
        return getattr(self, f"report_{self.part}")(tx, report)  # type: ignore[no-any-return]

    def on_notice(self, notice: Notice, report: Report) -> None:
        if notice.kind != "boundary":
            report.gap("heard", line(notice.kind, notice.code, *notice.tables), severity="info")

    def report_settings(self, tx: Transaction, report: Report) -> None:
        rules = [line(rule.column.table, rule.column, rule.limit) for rule in self.rules]
        report.note("settings", line(self.table, self.orders, *rules, self.caps["a"], self.strict))
        assert self.table
        report.note("boundary", line(*boundary.watched_tables(), self.table.column("ID")))

    def report_facts(self, tx: Transaction, report: Report) -> None:
        agent = tx.action["agent_id"] if tx.action else None
        report.note("facts", line(tx.commit_lsn, tx.xid, tx.committed_at, tx.attribution, agent))
        report.note("flags", line(*tx.flags))
        for changed in tx.tables():
            report.note("table", line(changed.table, changed.table.root, changed.kept))
        counts = tx.counts("Orders")
        numbers = (counts.inserts, counts.updates, counts.deletes, counts.truncates)
        report.note("counts", line(*numbers, tx.counts().total))
        for column, count in tx.changed_columns("orders").items():
            report.note("changed", line(column, count))
        for message in tx.messages():
            report.note("message", line(message.prefix, message.after_seq, message.json()["n"]))

    def report_changes(self, tx: Transaction, report: Report) -> None:
        for change in tx.changes():
            rows = f"{cells(change.old_row)} > {cells(change.new_row)}"
            words = line(change.table, *change.key.values(), *change.changed_columns(), rows)
            report.note(change.operation, words, at=change)
        report.note("some", "", at=tx.changes("orders", "insert", "delete"))
        for change in tx.updates("orders"):
            report.note("was", line(change.get_old("id", int), change.changed("note")), at=change)

    def report_values(self, tx: Transaction, report: Report) -> None:
        for change in tx.inserts("samples"):
            kind, column = change.get("kind", str), change.get("read", str)
            try:
                if kind == "value":
                    report.note(kind, details(change.get(column, Value)))
                else:
                    value = change.get(column, KINDS[kind])
                    report.note(kind, line(value["n"] if kind == "json" else value))
            except PluginError as error:
                report.gap(kind, str(error))

    def report_sum(self, tx: Transaction, report: Report) -> None:
        total = sum((entry.get("amount", Decimal) for entry in tx.inserts("entries")), Decimal())
        report.note("sum", line(total, total * 3, total > 0), at=tx.deletes("entries"))

    def report_lookups(self, tx: Transaction, report: Report) -> None:
        for refund in tx.inserts("refunds"):
            table, key = refund.get("source", str), refund.get("order_id", KINDS["nullable"])
            rows = [tx.lookup_before(table, key), tx.lookup(table, refund.get("order_id", Value))]
            report.note("totals", line(*(row and row.get("total", Decimal) for row in rows)))

    def report_state(self, tx: Transaction, report: Report) -> None:
        state.save("seen", state.load("seen", 0) + 1)
        state.set(f"at/{tx.commit_lsn}", b"x")
        state.set("copy", state.get("seen") or b"")
        state.delete("at/1")
        report.note("state", line(state.load("copy"), state.get("at/1"), *state.keys("at/")))
        try:
            state.save("lossy", {7: 1})
        except TypeError:
            report.note("refused", line(state.get("lossy")))
        log.warn("logged by the probe")
        print("printed by the probe")

    async def report_unfinished(self, tx: Transaction, report: Report) -> None:
        raise ValueError("nobody hears this")

    def report_failure(self, tx: Transaction, report: Report) -> None:
        report.violation("first", "reported before the failure")
        raise ValueError("the probe gave up")


def line(*parts: object) -> str:
    return " ".join(map(word, parts))


def word(part: object) -> str:
    if isinstance(part, datetime):
        return str(round(part.timestamp() * 1000))
    if isinstance(part, bool):
        return str(part).lower()
    return "null" if part is None else str(part)


def cells(row: Row | None) -> str:
    return line(*row.values().values()) if row else "none"


def details(value: Value) -> str:
    match value.kind:
        case "sensitive":
            return line(value, value.digest)
        case "cut":
            return line(value, value.size, value.digest)
        case "raw":
            return line(value, *value.raw)
        case _:
            return value.text


Hooks = export(Probe, name="probe", version="1.2.3")
