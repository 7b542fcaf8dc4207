"""Write a pgwitness plugin in Python: subclass `Plugin`, and set `Hooks = export(...)`."""

from . import boundary, log, state
from .change import Change
from .errors import PluginError, RowUnknown, Unreadable
from .hooks import export
from .names import ColumnName, MirroredTable, TableName
from .plugin import Notice, Plugin
from .report import Report, Severity
from .row import Row
from .table import Column, Table
from .transaction import ChangedTable, Counts, Message, Transaction
from .value import Value

__all__ = [
    "Change",
    "ChangedTable",
    "Column",
    "ColumnName",
    "Counts",
    "Message",
    "MirroredTable",
    "Notice",
    "Plugin",
    "PluginError",
    "Report",
    "Row",
    "RowUnknown",
    "Severity",
    "Table",
    "TableName",
    "Transaction",
    "Unreadable",
    "Value",
    "boundary",
    "export",
    "log",
    "state",
]
