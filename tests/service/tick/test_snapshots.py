"""Passes work from snapshots, so renewals go on when a tick fails or a snapshot is spoilt."""

from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from reconciler.demo.stage import Stage
from reconciler.service.tick import run_tick
from reconciler.store import names
from reconciler.store.shard_names import shard_name
from tests.support.world import DAY, HOUR, MINUTE


@pytest.mark.parametrize("mishap", ["deleted", "damaged", "put back"])
def test_a_snapshot_that_is_not_the_one_saved_is_written_again(world, mishap):
    blobs, name = world.storage.blobs, f"shards/{shard_name(world.sub)}.json"
    world.step()
    old = blobs.read(names.SNAPSHOTS, name).data
    grant = world.declare(Duration="2h")
    world.settle()
    if mishap == "deleted":
        blobs.delete(names.SNAPSHOTS, name)
    else:
        blobs.write(names.SNAPSHOTS, name, old if mishap == "put back" else b"?")
    with world.stage.expect_stopped_pass() if mishap == "damaged" else nullcontext():
        for _ in range(18):
            world.skip(10 * MINUTE)
    assert grant.live
    assert not grant.gaps
    assert grant.says == ("ok", "in-sync")


def date_the_last_pass_a_year_ahead(world):
    state = world.store.shards.get(world.sub)
    world.store.shards.put(replace(state, started=state.started + 365 * DAY))


def test_a_pass_dated_in_the_future_does_not_vouch_for_a_damaged_snapshot(world):
    grant = world.declare(Duration="2h")
    world.settle()
    world.storage.blobs.write(names.SNAPSHOTS, f"shards/{shard_name(world.sub)}.json", b"?")
    date_the_last_pass_a_year_ahead(world)
    with world.stage.expect_stopped_pass():
        for _ in range(18):
            world.skip(10 * MINUTE)
    assert not grant.gaps
    assert grant.says == ("ok", "in-sync")


def test_a_pass_dated_in_the_future_does_not_hide_that_none_has_followed(world):
    grant = world.declare()
    world.settle()
    date_the_last_pass_a_year_ahead(world)
    for _ in range(2):
        world.clock.advance(10 * MINUTE)
        world.stage.tick()
    assert grant.says[1] == "unconfirmed"


def test_a_fault_in_reading_the_tables_does_not_stop_renewals(world, monkeypatch):
    grant = world.declare(Duration="6h")
    world.settle()
    monkeypatch.setattr(run_tick, "write_snapshots", lambda *_: 1 / 0)
    for _ in range(7):
        world.clock.advance(HOUR)
        with pytest.raises(ZeroDivisionError):
            world.stage.tick()
        world.stage.work()
    assert grant.live
    assert not grant.gaps


@pytest.mark.parametrize("stalls_at", ["scan", "read"])
def test_a_tick_that_was_overtaken_does_not_take_a_new_row_for_deleted(world, stalls_at):
    world.settle()
    world.declare("edited", Role="Contributor")
    other, added = Stage(world.tenant, world.storage), []

    def be_overtaken(call, method, *args):
        is_there = args[:2] == ("snapshots", "tables") or args[:1] == ("Approvals",)
        if method == stalls_at and is_there and not added:
            for lease in world.storage.blobs.leases():
                world.storage.blobs.lose_lease(*lease)
            added.append(world.declare("new"))
            other.tick()
            other.work()
        return call()

    world.around_storage(be_overtaken)
    world.step()
    [new] = added
    assert new.status
    world.play(HOUR)
    assert new.says == ("ok", "in-sync")
    assert sum(new.id in entry.rows for entry in world.audit("row")) == 1
