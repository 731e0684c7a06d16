"""Reads a table from its end, though storage only reads forwards.

The table has a partition for each day, and row keys that begin with the time. A stretch of time
that has too many rows for one small page is halved, and its later half is read first.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain, groupby
from typing import NamedTuple

from reconciler.store.backend import Entity, Span, Tables, Where
from reconciler.store.bookmark import Bookmark

_PAGE = 200
_INSTANT = timedelta(microseconds=1)
_TIME = "%H:%M:%S.%f"


class _Stretch(NamedTuple):
    """A time in UTC, with both ends included. It is part of one day, or whole days."""

    first: datetime
    last: datetime

    @classmethod
    def of_days(cls, first: date, last: date) -> "_Stretch":
        return cls(datetime.combine(first, time.min), datetime.combine(last, time.max))

    @property
    def is_in_one_day(self) -> bool:
        return self.first.date() == self.last.date()

    def halves(self) -> list["_Stretch"]:
        middle = self.first + (self.last - self.first) // 2
        if not self.is_in_one_day:
            middle = datetime.combine(min(middle, self.last - timedelta(days=1)), time.max)
        return [_Stretch(self.first, middle), _Stretch(middle + _INSTANT, self.last)]


def latest_first(
    tables: Tables,
    table: str,
    prefix: str,
    days: tuple[date, date],
    where: Where,
    start: Bookmark | None = None,
) -> Iterator[tuple[Bookmark, Entity]]:
    """The rows in the partitions with this prefix, each with its place, read as they are asked for.

    `days` are the first to read and today. An instant's rows are in key order.
    """
    place = start or Bookmark(datetime.combine(date.max, time.max))
    for row in _rows(tables, table, prefix, days, where, start):
        # A row with no time in its keys shares the place of the one before.
        if moment := _moment_of(row, prefix):
            place = Bookmark(moment, row.row.partition(" ")[2])
        yield place, row


def _rows(
    tables: Tables,
    table: str,
    prefix: str,
    days: tuple[date, date],
    where: Where,
    start: Bookmark | None,
) -> Iterator[Entity]:
    def scan(stretch: _Stretch, page_size: int | None, after: str = "") -> Iterator[Entity]:
        first, last = (prefix + moment.date().isoformat() for moment in stretch)
        if not stretch.is_in_one_day:
            return tables.scan(table, between=(first, last), where=where, page_size=page_size)
        keys = Span("RowKey", after or f"{stretch.first:{_TIME}}", f"{stretch.last:{_TIME}}~")
        return tables.scan(table, first, where=[keys, *where], page_size=page_size)

    def rest_of_instant(moment: datetime, read: Entity) -> Iterator[Entity]:
        yield from scan(_Stretch(moment, moment), None, after=f"{read.row} ")

    # What is still to be given, the latest last: stretches to read, and rows that were read.
    left: list[_Stretch | Iterator[Entity]] = []
    first_day, last_day = days[0], start.at.date() if start else days[1]
    if first_day < last_day:
        left.append(_Stretch.of_days(first_day, last_day - timedelta(days=1)))
    day = _Stretch.of_days(last_day, last_day)
    if start is None:
        # Only a wrong clock dates a row after today.
        left += day, _Stretch.of_days(last_day + timedelta(days=1), date.max)
    elif first_day <= last_day:
        if day.first < start.at:
            left.append(_Stretch(day.first, start.at - _INSTANT))
        if start.id:
            left.append(scan(_Stretch(start.at, start.at), None, f"{start.at:{_TIME}} {start.id}"))
    while left:
        if not isinstance(stretch := left.pop(), _Stretch):
            yield from stretch
            continue
        page, reached = _first_page(scan(stretch, _PAGE), prefix)
        instants = [list(rows) for _, rows in groupby(page, _instant_of)]
        if reached is None:
            left += map(iter, instants)
        elif not stretch.is_in_one_day:
            earliest = _moment_of(page[0], prefix) or stretch.first
            days = _Stretch.of_days(earliest.date(), stretch.last.date())
            left += [days] if days.is_in_one_day else days.halves()
        else:
            left += map(iter, instants[:-1])
            left.append(chain(instants[-1], rest_of_instant(reached, page[-1])))
            if reached < stretch.last:
                later = _Stretch(reached + _INSTANT, stretch.last)
                # One tick's rows share an instant, and often nothing comes after them.
                is_whole = len(instants[-1]) > _PAGE // 2 or later.first == later.last
                left += [later] if is_whole else later.halves()


def _instant_of(row: Entity) -> tuple[str, str]:
    return row.partition, row.row.partition(" ")[0]


def _first_page(rows: Iterator[Entity], prefix: str) -> tuple[list[Entity], datetime | None]:
    """The first rows, and the time of the last of them unless they are all that there are."""
    page = []
    for row in rows:
        page.append(row)
        if len(page) >= _PAGE and (reached := _moment_of(row, prefix)):
            return page, reached
    return page, None


def _moment_of(row: Entity, prefix: str) -> datetime | None:
    """The time in the row's keys. A row that somebody added by hand may have none."""
    with suppress(ValueError):
        day = date.fromisoformat(row.partition.removeprefix(prefix))
        moment = datetime.combine(day, time.fromisoformat(_instant_of(row)[1]), None)
        if row.partition == f"{prefix}{day}" and row.row.startswith(f"{moment:{_TIME}} "):
            return moment
    return None
