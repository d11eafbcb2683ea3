"""Records on standard input and output. src/clients/line.rs defines the format."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

NULL = "NULL"

Field = bytes | str | None


class Record(NamedTuple):
    partition: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


def read() -> Iterator[Record]:
    for line in sys.stdin:
        partition, _offset, key, value, headers = line.rstrip("\n").split("\t")
        pairs = (header.split("=") for header in headers.split(","))
        yield Record(
            int(partition),
            None if key == NULL else key.encode(),
            None if value == NULL else value.encode(),
            [(name, text.encode()) for name, text in pairs],
        )


def write(
    partition: int | None,
    offset: int | None,
    key: Field,
    value: Field,
    headers: Iterable[tuple[str, Field]],
) -> None:
    pairs = ",".join(f"{name}={_text(field)}" for name, field in headers)
    print(partition, offset, _text(key), _text(value), pairs, sep="\t")


def _text(field: Field) -> str:
    if isinstance(field, bytes):
        return field.decode()
    return NULL if field is None else field
