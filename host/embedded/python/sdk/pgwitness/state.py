"""Durable key-value state. It commits with the transaction in hand, unless the call fails."""

import json
from typing import Any

from wit_world.imports import state

from .errors import checked


def get(key: str) -> bytes | None:
    return state.get(checked(key, str, "a state key"))


def set(key: str, value: bytes) -> None:
    state.set(checked(key, str, "a state key"), checked(value, bytes, "a state value"))


def delete(key: str) -> None:
    state.delete(checked(key, str, "a state key"))


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`, in byte order."""
    return state.keys(checked(prefix, str, "a state key"))


def load(key: str, default: object = None) -> Any:  # noqa: ANN401
    """What `save` stored, or else the default."""
    stored = get(key)
    return default if stored is None else json.loads(stored)


def save(key: str, value: object) -> None:
    """Stores a value as JSON. Give a `Decimal` as its text."""
    _check_keys(value)
    set(key, json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def _check_keys(value: object) -> None:
    """JSON would silently turn the key 7 into "7", under which `load` would not find it."""
    if isinstance(value, dict):
        for key, item in value.items():
            checked(key, str, "a key of a saved dict")
            _check_keys(item)
    elif isinstance(value, (list, tuple)):
        for item in value:
            _check_keys(item)
