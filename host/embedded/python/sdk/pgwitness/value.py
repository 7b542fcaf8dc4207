"""What is known of one column of one row."""

from typing import Literal, NoReturn

from .errors import Unreadable

Kind = Literal["absent", "text", "null", "not_sent", "sensitive", "raw", "cut"]

WHY_NO_TEXT: dict[Kind, str] = {
    "absent": "it is absent from the row's image",
    "null": "it is NULL",
    "not_sent": "Postgres did not send it; set REPLICA IDENTITY FULL on the table",
    "sensitive": "it is sensitive, so only its digest is known",
    "raw": "it is not text in the database's encoding",
    "cut": "it was too large to keep",
}


class Value:
    """Look at `kind` first. It has no truth and no equality, as it may not be known."""

    __slots__ = ("_bytes", "kind")

    def __init__(self, kind: Kind, content: bytes) -> None:
        self.kind: Kind = kind
        self._bytes = content

    @property
    def text(self) -> str:
        """Postgres's text form. Any other kind raises `Unreadable`."""
        if self.kind != "text":
            raise Unreadable(WHY_NO_TEXT[self.kind])
        return self._bytes.decode()

    @property
    def digest(self) -> str:
        """Of a sensitive or cut value. Equal values of one kind have equal digests."""
        if self.kind == "cut":
            return self._bytes[8:].hex()
        return self._content_of("sensitive").decode()

    @property
    def size(self) -> int:
        """How many bytes a cut value had."""
        return int.from_bytes(self._content_of("cut")[:8], "little")

    @property
    def raw(self) -> bytes:
        """The bytes of a raw value."""
        return self._content_of("raw")

    def _content_of(self, kind: Kind) -> bytes:
        if self.kind != kind:
            raise Unreadable(f"the value's kind is {self.kind}, not {kind}")
        return self._bytes

    def __repr__(self) -> str:
        if self.kind == "text":
            return self.text
        return "NULL" if self.kind == "null" else f"<{self.kind.replace('_', ' ')}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value is neither true nor false; look at its `kind`")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a Value cannot be compared; compare its `kind`, `text` or `digest`")
