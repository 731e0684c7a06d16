"""100,000 grants in 500 shards, and what that costs beside a tenant a tenth of the size."""

import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.deployment import Deployment, PassCost, live_tenant
from benchmarks.figures import Figure, at_most, number
from benchmarks.processes import Usage, expect, typical
from benchmarks.sample_tenant import MIXED, SampleTenant, build
from benchmarks.settled import settled
from reconciler.cli import FAILED
from reconciler.store.backend import Entity

GRANTS_IN_A_SHARD = 200
_COMMANDS = ("plan", "status", "status --json", "report")
# Two timings of the same work differ by up to this much.
_NOISE = 1.25


class Costs(NamedTuple):
    """What was measured on a tenant of one size."""

    # How many, formatted.
    grants: str
    # The Tables SDK alone, listing the rows.
    listing: Usage
    # An idle tick, and each of `_COMMANDS`.
    usages: dict[str, Usage]
    # `plan --scope` for one subscription.
    one_plan: Usage
    one_pass: PassCost
    # The tick after one row is edited.
    edit: Usage
    # The one tick a day that also checks the status tables.
    daily: Usage


def measure(scale: float) -> Iterator[Figure]:
    shards = max(1, round(50 * scale))
    small, large = _costs(shards), _costs(10 * shards)
    tick, size = large.usages["tick"], f"{large.grants} grants"
    yield Figure(f"`tick` with nothing changed, {size} in {10 * shards} subscriptions", str(tick))
    yield at_most("Its memory", tick.megabytes, 400, "MB")
    yield at_most(
        "Its CPU over that of the Tables SDK listing the rows",
        tick.cpu / large.listing.cpu,
        1.5,
        "times",
        f"the SDK takes {number(large.listing.cpu)} s",
    )
    yield Figure("The one `tick` a day that also checks the status tables", str(large.daily))
    yield at_most("Its memory", large.daily.megabytes, 400, "MB")
    yield Figure(f"`tick` after one row is edited, {size}", str(large.edit))
    woken = int(large.edit.output)
    yield Figure("Shards that it wakes", str(woken), "1", woken == 1)
    for name in _COMMANDS:
        yield Figure(f"`{name}`, {size}", str(large.usages[name]))
    yield at_most("`status`: its time", large.usages["status"].wall, 3, "s")
    yield at_most("`status`: its memory", large.usages["status"].megabytes, 200, "MB")
    yield Figure(f"`plan --scope` for one subscription, {size}", str(large.one_plan))
    sizes = f"from {small.grants} to {size}"
    yield _growth(f"`plan --scope`, {sizes}", small.one_plan, large.one_plan, 1.5)
    for name, usage in large.usages.items():
        yield _growth(f"`{name}`, {sizes}", small.usages[name], usage, 11)
    one, other = small.one_pass, large.one_pass
    yield Figure(
        f"One shard's pass, among {small.grants} and among {size}",
        f"{one.cpu * 1000:.0f} and {other.cpu * 1000:.0f} ms of CPU, "
        f"{one.calls:g} and {other.calls:g} calls, "
        f"{one.bytes_read / 1000:,.0f} and {other.bytes_read / 1000:,.0f} kB read",
        "the same",
        other.calls == one.calls
        and other.bytes_read <= one.bytes_read * 1.02
        and other.cpu <= one.cpu * _NOISE,
    )


def _growth(what: str, small: Usage, large: Usage, most: float) -> Figure:
    wall, cpu = large.wall / small.wall, large.cpu / small.cpu
    memory = large.megabytes / small.megabytes
    return Figure(
        what,
        f"{number(wall)} times the time, {number(cpu)} the CPU, {number(memory)} the memory",
        f"at most {most:g} times",
        max(wall, cpu, memory) <= most,
    )


def _add_trouble(sample: SampleTenant) -> list[Entity]:
    """Give every tenth subscription a grant with no row, and return an invalid row for each."""
    tenant, rows = sample.tenant, []
    intern = tenant.add_user("intern@example.com")
    for index, subscription in enumerate(sample.subscriptions[1:-1:10]):
        tenant.grant("rbac", subscription, "Reader", intern)
        cells = {"Scope": subscription, "Role": "Raeder", "Principal": intern}
        rows.append(Entity("interns", f"typo-{index}", cells))
    tenant.drain_events()
    return rows


def _commands(deployment: Deployment, invalid: int) -> dict[str, Usage]:
    """Measure each of `_COMMANDS`, in a tenant with so many invalid rows."""
    run = partial(deployment.command, exit_code=FAILED if invalid else 0)
    status = typical([run("status") for _ in range(3)])
    # One more row is in `Scopes`.
    counts = f"{len(deployment.sample.assignments) + 1:,} ok" + f", {invalid} invalid" * bool(
        invalid
    )
    expect(counts in status.output, "`status` did not count every row.")
    return {
        "plan": typical([run("plan", "--check") for _ in range(3)]),
        "status": status,
        "status --json": run("status", "--json"),
        "report": deployment.command("report", "--output", os.devnull),
    }


def _plan_one(deployment: Deployment) -> Usage:
    usage = deployment.command("plan", "--check", "--scope", deployment.sample.subscriptions[0])
    expect(f"No changes for {GRANTS_IN_A_SHARD} rows" in usage.output, "`plan` missed some rows.")
    return usage


def _costs(shards: int) -> Costs:
    """Build a tenant with this many subscriptions, and measure everything on it."""
    sample = build(live_tenant(), shards, GRANTS_IN_A_SHARD, MIXED)
    invalid = _add_trouble(sample)
    with settled(sample, lambda to: to.tables.put_many("Assignments", invalid)) as deployment:
        # The copy has new etags, so the first tick over it parses every row and is not idle.
        deployment.worker("tick")
        # These come first: a quarter of an hour after the run, the sweep wakes every shard.
        ticks = [deployment.worker("tick") for _ in range(3)]
        expect(all(int(tick.output) == 0 for tick in ticks), "A tick woke shards for no reason.")
        usages = {"tick": typical(ticks)}
        one_pass = min(cost for _ in range(3) for cost in deployment.quiet_passes())
        one_plan = typical([_plan_one(deployment) for _ in range(5)])
        edited = sample.assignments[-1]
        values = {**edited.values, "Contact": "web-oncall@example.com"}
        deployment.backend.tables.put("Assignments", edited._replace(values=values))
        edit = deployment.worker("tick")
        deployment.command("run", "--scope", sample.subscriptions[-1])

        listing = deployment.worker("list")
        rows = len(sample.assignments) + len(invalid)
        expect(int(listing.output) == rows, "The SDK missed some rows.")
        usages |= _commands(deployment, len(invalid))
        daily = deployment.worker("tick", "tomorrow")
    grants = f"{len(sample.assignments):,}"
    return Costs(
        grants=grants,
        listing=listing,
        usages=usages,
        one_plan=one_plan,
        one_pass=one_pass,
        edit=edit,
        daily=daily,
    )
