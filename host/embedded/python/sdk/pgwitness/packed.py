"""Reads the form of a change that the WIT describes under `packed-changes`."""

from struct import Struct

from .value import Kind

OLD = 1
NEW = 2

KINDS: tuple[Kind, ...] = ("absent", "text", "null", "not_sent", "sensitive", "raw", "cut")
KIND_MASK = 0b111
CHANGED_BIT = 0b1000
END_SHIFT = 4

WIDTH_AT = 4
SEQ_AT = 8
OP_AT = 16
IMAGES_AT = 17
CELLS_AT = 18

read_u32 = Struct("<I").unpack_from
read_two_u32 = Struct("<II").unpack_from
read_u64 = Struct("<Q").unpack_from


def cell(change: bytes, image: int, position: int) -> tuple[Kind, bytes]:
    images = change[IMAGES_AT]
    (width,) = read_u32(change, WIDTH_AT)
    if position >= width or not images & image:
        return "absent", b""
    has_both = images == OLD | NEW
    index = position + width if has_both and image == NEW else position
    previous, this = read_two_u32(change, CELLS_AT + 4 * (index - 1))
    data = CELLS_AT + (8 if has_both else 4) * width
    start = previous >> END_SHIFT if index else 0
    return KINDS[this & KIND_MASK], change[data + start : data + (this >> END_SHIFT)]


def is_changed(change: bytes, position: int) -> bool:
    images = change[IMAGES_AT]
    (width,) = read_u32(change, WIDTH_AT)
    if position >= width or not images & NEW:
        return False
    index = position + width if images & OLD else position
    return bool(change[CELLS_AT + 4 * index] & CHANGED_BIT)
