"""Just enough of a link's messages to name them. Kinds and layouts are read from the headers."""

from __future__ import annotations

import ctypes
import functools
import re
from dataclasses import dataclass
from typing import Any

from harness.installation import ROOT

SCALARS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "CommandId": ctypes.c_uint32,
    "TimestampTz": ctypes.c_int64,
    "XLogRecPtr": ctypes.c_uint64,
    **{
        f"{sign}int{bits}": getattr(ctypes, f"c_{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}


@functools.cache
def headers() -> str:
    text = "".join(path.read_text() for path in sorted(ROOT.glob("src/*/*/*.h")))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def definition(name: str) -> str:
    found = re.search(rf"typedef \w+ {name}\s*{{(.*?)}}", headers(), re.DOTALL)
    if not found:
        raise LookupError(f"no header in src/ defines {name}")
    return found[1]


def layout(name: str) -> Any:
    if name in SCALARS:
        return SCALARS[name]
    if alias := re.search(rf"typedef (\w+) {name};", headers()):
        return layout(alias[1])
    members = [member.split() for member in definition(name).split(";")[:-1]]
    fields = [(field, layout(kind)) for kind, field in members]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def read_kinds() -> dict[int, str]:
    names = {}
    number = -1
    for name, value in re.findall(r"REQUEST_(\w+)(?:\s*=\s*(\w+))?", definition("RequestKind")):
        number = int(value, 0) if value else number + 1
        names[number] = name.lower()
    return names


KINDS = read_kinds()
REQUEST_TRAILER = layout("RequestTrailer")
REPLY_TRAILER = layout("ReplyTrailer")


@dataclass(frozen=True)
class Origin:
    """The transaction that a request belongs to."""

    pid: int
    start: int


@dataclass(frozen=True)
class Request:
    number: int
    kind: str
    origin: Origin | None  # one that ends a transaction names none


def trailer(frame: bytes, structure: Any) -> Any:
    size = ctypes.sizeof(structure)
    if frame[:1] != b"d" or len(frame) < 5 + size:
        return None
    return structure.from_buffer_copy(frame[-size:])


def read_request(frame: bytes) -> Request | None:
    """None for what only opens the link."""
    found = trailer(frame, REQUEST_TRAILER)
    if not found or not 0 <= found.body_length < len(frame) or found.kind not in KINDS:
        return None
    origin = Origin(found.origin.pid, found.origin.start) if found.origin.pid else None
    return Request(found.number, KINDS[found.kind], origin)


def read_reply(frame: bytes) -> int | None:
    """The number of the request that it answers."""
    found = trailer(frame, REPLY_TRAILER)
    return int(found.number) if found else None
