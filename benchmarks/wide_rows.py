"""What rows that span subscriptions make the service read: leavers, and patterns."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from benchmarks.figures import Figure, at_most
from benchmarks.processes import expect
from reconciler.demo.stage import MINUTE, Stage
from reconciler.sandbox import SimClock, Tenant
from reconciler.store import names
from reconciler.store.backend import Backend, Entity, Tables
from reconciler.store.backend.memory import in_memory

_SWEEP = 15 * MINUTE
_DAY = timedelta(days=1)


def measure(scale: float) -> Iterator[Figure]:
    subscriptions = max(2, round(50 * scale))
    yield from _leavers(Estate(subscriptions), round(1000 * scale))
    yield from _patterns(Estate(subscriptions), round(100 * scale))


class CountedTables:
    """Stands in for tables, and counts each one's reads, and the rows and bytes that they give."""

    def __init__(self, inner: Tables) -> None:
        self._inner = inner
        self.calls, self.rows, self.bytes = Counter[str](), Counter[str](), Counter[str]()

    def __getattr__(self, method: str) -> Callable[..., object]:
        return cast(Callable[..., object], getattr(self._inner, method))

    def reset(self) -> None:
        for counter in (self.calls, self.rows, self.bytes):
            counter.clear()

    def get(self, table: str, partition: str, row: str) -> Entity | None:
        found = self._inner.get(table, partition, row)
        self._count(table, [found] if found else [])
        return found

    def scan(self, table: str, *arguments: Any, **options: Any) -> Iterator[Entity]:
        found = list(self._inner.scan(table, *arguments, **options))
        self._count(table, found)
        return iter(found)

    def _count(self, table: str, found: list[Entity]) -> None:
        self.calls[table] += 1
        self.rows[table] += len(found)
        for value in (value for entity in found for value in entity.values.values()):
            # Binary columns travel as Base64.
            size = len(value) * 4 // 3 if isinstance(value, bytes) else len(str(value))
            self.bytes[table] += size


class Estate:
    """Enforced subscriptions below one management group, and a service whose reads are counted."""

    def __init__(self, subscriptions: int) -> None:
        self.clock = clock = SimClock(datetime(2027, 1, 4, 9, tzinfo=UTC))
        self.tenant = tenant = Tenant(clock)
        tenant.logging = False
        group = tenant.add_management_group("platform")
        tenant.give_rights(group)
        self.subscriptions = [
            tenant.add_subscription(f"product-{number:03}", group)
            for number in range(subscriptions)
        ]
        memory = in_memory(clock)
        self.tables = CountedTables(memory.tables)
        self.stage = Stage(tenant, Backend(cast(Tables, self.tables), memory.blobs, memory.queues))
        self.stage.put("Scopes", "platform", "all", Scope=group, Mode="enforce")

    def play(self, length: timedelta) -> None:
        """Run every minute's triggers for so long, and count from nothing."""
        self.tables.reset()
        end = self.clock() + length
        while self.clock() < end:
            self.stage.step(events=False)
            self.clock.advance(MINUTE)

    def add_leaver(self, number: int) -> str:
        """Add a user and a leaver row that names them, and return the user's object id."""
        name = f"leaver-{number}@example.com"
        cells = {"Scope": "*", "Role": "*", "Principal": name, "State": "absent"}
        self.stage.put("Assignments", "leavers", f"leaver-{number}", **cells)
        return self.tenant.add_user(name)

    def expect_ok(self, partition: str, count: int) -> None:
        rows = self.tables.scan(names.STATUS_TABLES["Assignments"], partition)
        expect([row.values["State"] for row in rows] == ["ok"] * count, "Not every row is ok.")


def _leavers(estate: Estate, count: int) -> Iterator[Figure]:
    tenant, tables = estate.tenant, estate.tables
    stayer = tenant.add_user("stayer")
    for number, subscription in enumerate(estate.subscriptions):
        scope = tenant.add_resource_group(subscription, "web")
        tenant.grant("rbac", scope, "Reader", stayer)
        cells = {"Scope": scope, "Role": "Reader", "Principal": stayer, "Type": "rbac"}
        estate.stage.put("Assignments", "web", f"stayer-{number}", **cells)
    for number in range(count):
        estate.add_leaver(number)
    estate.play(3 * MINUTE)
    estate.expect_ok("leavers", count)
    what = f"{count:,} new leavers in {len(estate.subscriptions)} subscriptions: reads of `Names`"
    yield at_most(what, tables.calls[names.NAMES], 5100, "", f"{tables.rows[names.NAMES]:,} rows")

    def calls_of_one_minute() -> int:
        before = tenant.call_counts.total()
        estate.play(MINUTE)
        return tenant.call_counts.total() - before

    estate.clock.advance(_SWEEP - 2 * MINUTE)
    sweep = calls_of_one_minute()
    # No pass has seen this grant, and no event tells of it.
    grant = tenant.grant("rbac", estate.subscriptions[-1], "Reader", estate.add_leaver(count))
    woken = calls_of_one_minute()
    expect(tenant.history(grant)[-1].ended, "The leaver's grant was not removed within a minute.")
    yield at_most("One more leaver: reads of `Names`", tables.calls[names.NAMES], 5)
    detail = f"{woken:,} and {sweep:,}"
    yield at_most("Its calls to Azure, over those of a sweep", woken / sweep, 1.1, "times", detail)


def _patterns(estate: Estate, count: int) -> Iterator[Figure]:
    tenant, tables, chance = estate.tenant, estate.tables, random.Random(0)
    for number in range(count):
        team = tenant.add_group(f"team-{number}")
        cells = {"Scope": "/subscriptions/*", "Role": "Reader", "Principal": team}
        estate.stage.put("Assignments", "teams", f"team-{number}", **cells)
        for subscription in estate.subscriptions:
            made = estate.clock() - timedelta(seconds=chance.randrange(30 * 86_400))
            end = made + 364 * _DAY
            tenant.grant("eligible", subscription, "Reader", team, made=made, end=end)
    estate.play(3 * MINUTE)
    estate.expect_ok("teams", count)
    estate.play(_SWEEP)
    a_day, read = _DAY // _SWEEP, (names.SHARDS, names.SERVICE)
    calls, rows, size = (
        a_day * sum(counter[table] for table in read)
        for counter in (tables.calls, tables.rows, tables.bytes)
    )
    what = f"{count} `/subscriptions/*` rows: read from `Shards` and `Service` in a quiet day"
    yield at_most(what, size / 1e6, 110, "MB", f"{calls:,} calls, {rows:,} rows")
