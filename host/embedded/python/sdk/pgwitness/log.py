"""The host's log. Keep row values out of it."""

from wit_world.imports import host


def debug(message: str) -> None:
    host.log("debug", str(message))


def info(message: str) -> None:
    host.log("info", str(message))


def warn(message: str) -> None:
    host.log("warn", str(message))


def error(message: str) -> None:
    host.log("error", str(message))
