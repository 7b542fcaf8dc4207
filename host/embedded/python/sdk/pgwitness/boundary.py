"""What the host is watching now."""

from wit_world.imports import boundary, mirror

from .table import Table


def publication() -> str:
    return boundary.publication()


def watched_tables() -> list[str]:
    return boundary.watched_tables()


def writable_tables() -> list[str]:
    return boundary.writable_tables()


def mirrored_tables() -> list[str]:
    return mirror.mirrored_tables()


def sensitive_columns() -> list[str]:
    """Each as `schema.table.column`."""
    return boundary.sensitive_columns()


def tables() -> list[Table]:
    """The watched tables and their partitions. A typed fixture may list none."""
    return [Table(layout) for layout in boundary.tables()]
