"""Reading the audit trail from its end."""

import random
from datetime import UTC, date, datetime, timedelta
from itertools import islice

import pytest

from reconciler.core.ids import RowId
from reconciler.core.state.audit import AuditEntry
from reconciler.store import Store, latest_first
from reconciler.store.backend import Entity
from reconciler.store.backend.memory import in_memory
from reconciler.store.bookmark import Bookmark

NOW = datetime(2027, 3, 3, 12, tzinfo=UTC)
TODAY = NOW.date()
MICROSECOND = timedelta(microseconds=1)


def filled(times, teams=("web",), kinds=("row",)):
    backend = in_memory(lambda: NOW)
    store = Store(backend, lambda: NOW)
    store.set_up()
    entries = [
        AuditEntry(
            id=f"{n:05}",
            at=at,
            kind=kinds[n % len(kinds)],
            action="add",
            actor="",
            rows=(RowId("Assignments", teams[n % len(teams)], "a"),),
        )
        for n, at in enumerate(times)
    ]
    store.audit.add(entries)
    return store.audit, backend.tables, entries


@pytest.mark.parametrize("seed", range(20))
def test_each_entry_comes_once_and_the_latest_first(seed, monkeypatch):
    monkeypatch.setattr(latest_first, "_PAGE", 4)
    chance, midnight = random.Random(seed), NOW.replace(hour=0)
    centres = [midnight + timedelta(days=days) for days in (-400, -2, -1, 0, 0.5, 1, 30)]
    times = [
        chance.choice(centres) + MICROSECOND * chance.randint(-2, 2) * chance.choice((0, 1, 10**9))
        for _ in range(150)
    ]
    teams = ("web", "web-2", "web0", "o'neil", "we")
    audit, tables, entries = filled(times, teams, ("row", "write", "seen"))
    for key in ("!", "11:59", "12:00:00.000000", "no time", *"abcde"):
        tables.put("Audit", Entity(str(TODAY), key, {}))

    for kinds, first_day, partitions in (
        (("row", "write", "seen"), date.min, ()),
        (("write",), TODAY - timedelta(days=1), ()),
        (("row", "seen"), date.min, ("web", "o'neil")),
    ):
        rows = list(audit.latest(kinds, first_day, TODAY, partitions))
        found = [entry for _, entry in rows if entry]
        wanted = [
            each
            for each in entries
            if each.kind in kinds and each.at.date() >= first_day
            if not partitions or each.rows[0].partition in partitions
        ]
        assert sorted(found, key=lambda each: each.id) == wanted
        assert [each.at for each in found] == sorted((each.at for each in wanted), reverse=True)
        for cut in chance.sample(range(1, len(rows)), 5):
            (read, _), (unread, _) = rows[cut - 1 : cut + 1]
            if read != unread:
                start = Bookmark.from_text(Bookmark.between(read, unread).text)
                rest = audit.latest(kinds, first_day, TODAY, partitions, start=start)
                assert [e for _, e in rest if e] == [e for _, e in rows[cut:] if e]


@pytest.mark.parametrize(
    ("unread", "text"),
    [
        ("2027-03-02T23:59:59_a", "2027-03-03T00:00:00"),
        ("2027-03-03T00:00:00_a", "2027-03-03T12:00:00"),
        ("2027-03-03T12:34:55.9_a", "2027-03-03T12:34:56"),
        ("2027-03-03T12:34:56.1_a", "2027-03-03T12:34:56.789000"),
        ("2027-03-03T12:34:56.789_5f0999", "2027-03-03T12:34:56.789000_5f"),
    ],
)
def test_a_bookmark_says_no_more_of_its_neighbours_than_it_must(unread, text):
    read = Bookmark.from_text("2027-03-03T12:34:56.789_5e1234")
    assert Bookmark.between(read, Bookmark.from_text(unread)).text == text


@pytest.mark.parametrize("apart", [timedelta(0), timedelta(seconds=1), timedelta(minutes=10)])
def test_the_latest_few_are_found_without_reading_the_rest(apart, monkeypatch):
    monkeypatch.setattr(latest_first, "_PAGE", 20)
    audit, tables, _ = filled([NOW - apart * n for n in range(3000)])
    read, real = [], tables.scan

    def scan(*arguments, **options):
        for row in real(*arguments, **options):
            read.append(row)
            yield row

    monkeypatch.setattr(tables, "scan", scan)
    assert len(list(islice(audit.latest(["row"], date.min, TODAY), 10))) == 10
    assert len(read) < 300
