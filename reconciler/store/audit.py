"""The `Audit` table. A day is a partition, so a range of dates reads nothing else.

A kind of entry that release 0.1.0 would take for damage has partitions of its own, such as
`seen 2027-03-03`. They sort after every day, so that release never reads them.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, date, datetime
from heapq import merge
from itertools import chain, islice
from operator import attrgetter

from msgspec import structs

from reconciler.core.state.audit import AuditEntry
from reconciler.store import codec, search_keys
from reconciler.store.backend import Entity, Span, Tables, Value, Where
from reconciler.store.bookmark import Bookmark
from reconciler.store.damage import DamageLog
from reconciler.store.latest_first import latest_first
from reconciler.store.names import AUDIT

# A row holds 1 MiB, so a larger entry is clipped. The tables' history has its cells whole.
_MOST_COLUMNS = 14
_CLIPPED_CELL = 300
_CLIPPED_DETAILS = 200
_FIRST_KINDS = ("write", "row", "command")
_IF_DAMAGED = "It is left as it is, and `history` leaves it out. Storage's log shows who wrote it."


class Audit:
    """Adds to the audit trail, and reads it by day."""

    def __init__(self, tables: Tables, damage: DamageLog) -> None:
        self._tables, self._damage = tables, damage

    def add(self, entries: Iterable[AuditEntry]) -> None:
        self._tables.put_many(AUDIT, map(_row, entries))

    def has(self, entry: AuditEntry) -> bool:
        """Whether an entry with this time and id is stored."""
        row = _row(entry)
        return self._tables.get(AUDIT, row.partition, row.row) is not None

    def between(
        self, first_day: date | None = None, last_day: date | None = None
    ) -> Iterator[AuditEntry]:
        """The writes, row changes and commands of these days (UTC, both included), oldest first."""
        return self._scan("", first_day, last_day)

    def of_kinds(
        self, kinds: Collection[str], first_day: date | None = None, last_day: date | None = None
    ) -> Iterator[AuditEntry]:
        """The entries of these kinds and days, the oldest first."""
        scans = [self._scan(each, first_day, last_day) for each in sorted({*map(_prefix, kinds)})]
        return (each for each in merge(*scans, key=attrgetter("at")) if each.kind in kinds)

    def latest(
        self,
        kinds: Collection[str],
        first_day: date,
        today: date,
        partitions: Collection[str] = (),
        where: Where = (),
        start: Bookmark | None = None,
    ) -> Iterator[tuple[Bookmark, AuditEntry | None]]:
        """Each row's place and entry from that day on, the latest first, read as they are needed.

        A row that is damaged or of another kind has None, so that all reading can be counted.
        With `partitions`, only those whose first row is in one of these of `Assignments`.
        `where` is a filter from `search_keys`.
        """
        of_kind = [Span("Kind", kind, f"{kind} ") for kind in kinds] if len(kinds) == 1 else []
        # "0" is the character after "/".
        teams = [[Span("Row", f"Assignments {p}/", f"Assignments {p}0")] for p in partitions]
        days = (first_day, today)
        scans = [
            latest_first(self._tables, AUDIT, prefix, days, [*team, *of_kind, *where], start)
            for prefix in sorted({*map(_prefix, kinds)})
            for team in teams or [[]]
        ]
        for place, row in merge(*scans, key=lambda each: each[0].order):
            entry = self._damage.decode(AUDIT, row, AuditEntry, _IF_DAMAGED)
            yield place, entry if entry and entry.kind in kinds else None

    def ids_called(
        self, name: str, kinds: Collection[str], first_day: date | None, where: Where, most: int
    ) -> tuple[set[str], bool]:
        """Who has this lower-case display name in the first `most` rows, and if those are all."""
        days = [_days(prefix, first_day, None) for prefix in sorted({*map(_prefix, kinds)})]
        scans = (self._tables.scan(AUDIT, between=each, where=where) for each in days)
        rows = list(islice(chain.from_iterable(scans), most))
        called = (each for each in self._decoded(rows) if each.principal_name.lower() == name)
        return {each.principal for each in called if each.principal}, len(rows) < most

    def can_filter(self) -> bool:
        """Whether storage can be given the filters of `search_keys`."""
        return search_keys.can_filter(self._tables)

    def row_change(self, at: datetime, entry_id: str) -> AuditEntry | None:
        """The change to a row that has this time and id."""
        row = self._tables.get(AUDIT, at.date().isoformat(), f"{at:%H:%M:%S.%f} {entry_id}")
        return next((e for e in self._decoded([row] if row else []) if e.kind == "row"), None)

    def _scan(
        self, prefix: str, first_day: date | None, last_day: date | None
    ) -> Iterator[AuditEntry]:
        return self._decoded(self._tables.scan(AUDIT, between=_days(prefix, first_day, last_day)))

    def _decoded(self, rows: Iterable[Entity]) -> Iterator[AuditEntry]:
        for entity in rows:
            if entry := self._damage.decode(AUDIT, entity, AuditEntry, _IF_DAMAGED):
                yield entry


def _prefix(kind: str) -> str:
    return "" if kind in _FIRST_KINDS else f"{kind} "


def _days(prefix: str, first_day: date | None, last_day: date | None) -> tuple[str, str]:
    """The first and last partitions of these days."""
    first, last = first_day or date.min, last_day or date.max
    return prefix + first.isoformat()[:10], prefix + last.isoformat()


def _row(entry: AuditEntry) -> Entity:
    data = codec.to_columns(entry)
    if len(data) > _MOST_COLUMNS:
        before, after = _clipped(entry.before), _clipped(entry.after)
        details = tuple(line[:_CLIPPED_CELL] for line in entry.details[:_CLIPPED_DETAILS])
        entry = structs.replace(entry, before=before, after=after, details=details, principals={})
        data = codec.to_columns(entry)
    at = entry.at.astimezone(UTC)
    # These repeat parts of Data, for whoever reads or filters the table in the portal.
    plain: dict[str, Value] = {
        "At": at,
        "Kind": entry.kind,
        "Action": entry.action,
        "Actor": entry.actor,
        "Row": str(entry.rows[0]) if entry.rows else "",
        "Type": entry.type,
        "Scope": entry.scope,
        "Role": entry.role,
        "Principal": entry.principal,
        "Result": entry.result,
    }
    values = {name: value for name, value in plain.items() if value} | data
    values |= search_keys.of_entry(entry)
    return Entity(
        _prefix(entry.kind) + at.date().isoformat(), f"{at:%H:%M:%S.%f} {entry.id}", values
    )


def _clipped(cells: dict[str, str] | None) -> dict[str, str] | None:
    return cells and {
        name: text if len(text) <= _CLIPPED_CELL else f"{text[:_CLIPPED_CELL]}…"
        for name, text in cells.items()
    }


def is_clipped(cells: dict[str, str] | None) -> bool:
    """Whether an entry has only the beginning of one of these cells."""
    texts = (cells or {}).values()
    return any(len(text) == _CLIPPED_CELL + 1 and text.endswith("…") for text in texts)
