"""The items that the service stores and can rebuild, and the ways to spoil one."""

import gzip
import json
import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from reconciler.store.backend import Entity


class Kind(NamedTuple):
    """`place` is a container or a table, and `pattern` fits a blob's name or a row's two keys."""

    place: str
    pattern: str
    # Every tick or sweep reads it before it writes it, so damage cannot go unnoticed.
    is_always_read: bool = False
    # Its times are all from the writer's clock.
    is_dated: bool = False


KINDS = (
    Kind("snapshots", "notes", is_always_read=True, is_dated=True),
    Kind("snapshots", "tables"),
    Kind("snapshots", "shards/*"),
    Kind("records", "*/facts", is_always_read=True, is_dated=True),
    Kind("records", "[ms]*/view", is_always_read=True),
    Kind("records", "tenant/view"),
    Kind("records", "index"),
    Kind("records", "alerts/index", is_always_read=True, is_dated=True),
    Kind("records", "alerts/[!i]*"),
    Kind("Service", "service/heartbeat", is_always_read=True, is_dated=True),
    Kind("Service", "service/identity", is_always_read=True),
    Kind("Shards", "*/state", is_always_read=True, is_dated=True),
    Kind("Shards", "*/cue:*", is_dated=True),
)
GARBAGE = ("", "?", "[[]]", '{"format":1,"da')
# Not the years 1 and 9999, which stand for "never".
_YEAR = re.compile(r'"(2\d{3})(-\d\d-\d\dT[\d:.]+Z")')


def stored(backend, kind):
    """The items of that kind that there are now."""
    if kind.place.islower():
        items = [_Blob(backend.blobs, kind.place, name) for name in backend.blobs.names(kind.place)]
    else:
        items = [_Row(backend.tables, kind.place, row) for row in backend.tables.scan(kind.place)]
    return [item for item in items if fnmatchcase(item.name, kind.pattern)]


def a_year_later(text):
    return _YEAR.sub(lambda time: f'"{int(time[1]) + 1}{time[2]}', text)


class _Blob:
    def __init__(self, blobs, container, name):
        self._blobs, self._container, self.name = blobs, container, name

    def read(self):
        data = self._blobs.read(self._container, self.name).data
        return (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode()

    def write(self, text):
        self._blobs.write(self._container, self.name, text.encode())

    def delete(self):
        self._blobs.delete(self._container, self.name)


class _Row:
    def __init__(self, tables, table, row):
        self._tables, self._table, self._row = tables, table, row
        self.name = f"{row.partition}/{row.row}"

    def read(self):
        data = self._row.values.get("Data", "")
        if isinstance(data, bytes):
            return json.dumps(json.loads(gzip.decompress(data))["data"])
        return data

    def write(self, text):
        values = {**self._row.values, "Data": text}
        self._tables.put(self._table, Entity(self._row.partition, self._row.row, values))

    def delete(self):
        self._tables.delete_many(self._table, [(self._row.partition, self._row.row)])
