"""The library's exceptions. None of them quotes a row's value."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class PluginError(Exception):
    """Fails the call, or refuses the settings, in words meant for the user."""


class Unreadable(PluginError):
    """A value is not known, or is not of the type asked for."""


class RowUnknown(PluginError):
    """The host cannot answer a lookup. Let it pass: the host records a gap, and no failure."""


def choices(typed: str, known: Iterable[str]) -> str:
    """The next step for someone who typed a name that is not known."""
    names = list(known)
    if not names:
        return "none is expected here"
    expected = ", ".join(f"`{name}`" for name in names)
    if near := get_close_matches(typed, names, n=1):
        return f"did you mean `{near[0]}`? Expected one of {expected}"
    return f"expected one of {expected}"


def checked(value: T, kind: type[T], what: str) -> T:
    """The bindings trap on a wrong type, with no word of where it came from."""
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be {kind.__name__}, not {type(value).__name__}")
    return value
