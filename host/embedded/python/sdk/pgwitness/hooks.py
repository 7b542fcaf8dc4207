"""Joins a `Plugin` to the host's calls."""

import inspect
import io
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from traceback import walk_tb
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import hooks
from wit_world.imports import evidence

from .cache import Cache
from .errors import PluginError
from .names import TableName
from .parsing import parse_json, reset_precision
from .plugin import Notice, Plugin
from .report import Report, printable
from .settings import reader_for
from .transaction import Transaction

# Where componentize-py shows the plugin's own folder.
PROJECT_DIR = "/0/"


def export(plugin: type[Plugin], *, name: str, version: str) -> type[exports.Hooks]:
    """Assign the result to `Hooks` in plugin.py."""
    _check_methods(plugin)
    read_settings = reader_for(plugin)
    summary = inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")[0].replace("\n", " ")
    # A plugin never exits, so a buffer would never be flushed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    class Hooks(exports.Hooks):
        # Each call gets a new Hooks, so the class holds what lasts.
        configured: Plugin
        cache: Cache

        def describe(self) -> hooks.Description:
            return hooks.Description(name, version, summary, plugin.SETTINGS)

        def configure(self, settings: str) -> list[str] | None:
            reset_precision()
            try:
                Hooks.cache = Cache()
                Hooks.configured = read_settings(parse_json(settings), "settings")
                return _as_typed(Hooks.configured.configure())
            except PluginError as refusal:
                raise Err(str(refusal)) from None
            except BaseException as error:  # noqa: BLE001
                raise Err(_explain(error)) from None

        def on_transaction(self, tx: evidence.Transaction) -> None:
            reset_precision()
            try:
                _finish(self.configured.on_transaction, Transaction(tx, self.cache))
            except BaseException as error:  # noqa: BLE001
                raise Err(_explain(error)) from None

        def on_notice(self, notice: hooks.Notice) -> None:
            reset_precision()
            heard = Notice(notice.kind, notice.code, notice.tables, notice.detail, notice.json)
            try:
                _finish(self.configured.on_notice, heard)
            except BaseException as error:  # noqa: BLE001
                raise Err(_explain(error)) from None

    return Hooks


def _check_methods(plugin: type[Plugin]) -> None:
    if inspect.isabstract(plugin):
        raise TypeError(f"{plugin.__name__} needs a method on_transaction(self, tx, report)")
    for method in (plugin.on_transaction, plugin.on_notice):
        if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(method):
            raise TypeError(f"{method.__qualname__} would never run; take out `async` or `yield`")
    for name in vars(plugin):
        if name.startswith("on_") and callable(getattr(plugin, name)) and name not in vars(Plugin):
            raise TypeError(f"{name} would never run; the hooks are on_transaction and on_notice")


def _finish(hook: Callable[[Any, Report], object], subject: object) -> None:
    if isinstance(hook(subject, Report()), (Awaitable, Iterator)):
        raise TypeError("a hook must finish before it returns; take out `async` or `yield`")


def _as_typed(tables: Iterable[str] | None) -> list[str] | None:
    if isinstance(tables, str):
        raise TypeError("configure must return a list of tables, not one table")
    return None if tables is None else [TableName(table).typed for table in tables]


def _explain(error: BaseException) -> str:
    """The exception's text, and the last line of the plugin's own code that it came through."""
    text = str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
    place = ""
    for frame, line in walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file.startswith(PROJECT_DIR):
            place = f" ({file.removeprefix(PROJECT_DIR)}:{line})"
    return printable(text.removesuffix(": ") + place)
