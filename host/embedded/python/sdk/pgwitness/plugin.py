"""What a plugin implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, dataclass_transform

from .report import Report
from .transaction import Transaction


@dataclass(frozen=True)
class Notice:
    """Something in the stream other than a transaction."""

    kind: str
    """`boundary`, `gap`, `halt` or `event`."""
    code: str
    tables: list[str]
    detail: str
    json: str
    """The whole record, in the record format."""


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Plugin(ABC):
    """A subclass is a dataclass: its fields are the `[settings]`, and its docstring the summary.

    The host may rebuild a plugin between any two calls, so keep what matters in `state`.
    """

    SETTINGS: ClassVar[str] = ""
    """Commented TOML that `pgwitness plugin add` writes after a `[settings]` line."""

    def __init_subclass__(cls) -> None:
        # A dataclass with no docstring is given its signature as one.
        summary = cls.__doc__
        dataclass(kw_only=True, eq=False)(cls)
        cls.__doc__ = summary

    def configure(self) -> Iterable[str] | None:
        """Runs for each new boundary. Returns the tables to hear of, or None for all.

        An exception refuses the settings or the boundary.
        """
        return None

    @abstractmethod
    def on_transaction(self, tx: Transaction, report: Report) -> None:
        """An exception becomes the gap finding `plugin_failed`, and five in a row suspend."""

    def on_notice(self, notice: Notice, report: Report) -> None:  # noqa: B027
        """Hears of gaps, halts, events and boundary changes."""
