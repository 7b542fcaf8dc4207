"""Findings."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from wit_world.imports import host

from .change import Change
from .errors import checked

Severity = Literal["info", "warning", "error", "critical"]
Changes = Change | Iterable[Change]

# The host records no more of them.
MAX_CHANGES_PER_FINDING = 100


class Report:
    """A `code` is a stable name: 1 to 64 letters, digits, `_`, `-` or `.`.

    `at` is the change that a finding is about, or several. The host limits how many findings one
    call may make, so sum up rather than flood.
    """

    def violation(
        self, code: str, message: str, *, at: Changes = (), severity: Severity = "error"
    ) -> None:
        """A policy was broken."""
        _report("violation", code, message, at, severity)

    def gap(
        self, code: str, message: str, *, at: Changes = (), severity: Severity = "warning"
    ) -> None:
        """A policy could not be checked."""
        _report("gap", code, message, at, severity)

    def note(
        self, code: str, message: str, *, at: Changes = (), severity: Severity = "info"
    ) -> None:
        """Worth recording, with no effect on the verdict."""
        _report("note", code, message, at, severity)


def _report(finding_class: str, code: str, message: str, at: Changes, severity: str) -> None:
    changes = [at] if isinstance(at, Change) else islice(at, MAX_CHANGES_PER_FINDING)
    finding = host.Finding(
        checked(code, str, "a finding's code"),
        finding_class,
        checked(severity, str, "a finding's severity"),
        printable(str(message)),
        [change.seq for change in changes],
    )
    host.report(finding)


def printable(text: str) -> str:
    """JSON can spell a lone surrogate, on which the bindings would trap."""
    return text.encode(errors="replace").decode()
