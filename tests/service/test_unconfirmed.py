"""A status that no pass has confirmed for an hour says so."""

import json

import pytest

from reconciler.service.reconcile.run_pass import run_pass
from reconciler.store.shard_names import shard_name
from tests.support import card_checks
from tests.support.commands import run
from tests.support.world import DAY, MINUTE


def statuses(world):
    rows = json.loads(run(world.stage, "status", "--json").stdout)
    return {row["row_key"]: row for row in rows}


def run_without_passes(world, minutes):
    """The timers fire, and every message is lost."""
    for _ in range(minutes // 5):
        world.clock.advance(5 * MINUTE)
        world.stage.tick()
        while message := world.storage.queues.receive("shards", MINUTE):
            world.storage.queues.delete("shards", message)
        world.stage.notify()


def declare_rows(world):
    wide = world.declare("wide", Scope="/subscriptions/*", Role="Contributor")
    held = world.declare("held", Role="Owner")
    grant = world.declare()
    world.settle()
    return grant, wide, held


def test_status_says_so_while_the_service_is_dead(world):
    declare_rows(world)
    world.clock.advance(40 * MINUTE)
    assert statuses(world)["grant"]["state"] == "ok"
    world.clock.advance(21 * MINUTE)
    rows = statuses(world)
    assert [rows[name]["reason"] for name in ("grant", "wide")] == ["unconfirmed"] * 2
    assert "Granted with" in rows["grant"]["message"]
    assert rows["held"]["state"] == "held" and "No pass has confirmed" in rows["held"]["message"]


def test_the_status_tables_and_a_card_say_so_until_a_pass_has_run(world):
    grant, wide, held = declare_rows(world)
    run_without_passes(world, 120)
    assert [grant.says, wide.says] == [("pending", "unconfirmed")] * 2
    assert held.message.count("No pass has confirmed") == 1
    assert statuses(world)["held"]["message"] == held.message
    assert "unconfirmed" in [card.code for card in card_checks.told(world.tenant)]
    world.settle()
    assert [grant.says, wide.says] == [("ok", "in-sync")] * 2
    assert "No pass" not in held.message


def test_the_first_tick_after_an_outage_gives_the_passes_their_chance(world):
    grant, _, _ = declare_rows(world)
    world.clock.advance(DAY)
    world.stage.tick()
    assert grant.says == ("ok", "in-sync")


def test_a_stopped_shard_goes_on_saying_why(world):
    grant = world.declare()
    world.settle()
    world.storage.blobs.write("records", f"{shard_name(world.sub)}/ledger", b"?")
    with world.stage.expect_stopped_pass():
        world.settle()
    world.clock.advance(DAY)
    assert statuses(world)["grant"]["message"] == grant.message
    world.stage.tick()
    run_without_passes(world, 10)
    assert statuses(world)["grant"]["message"] == grant.message
    assert grant.message.startswith("The blob")


def test_status_says_so_if_the_service_dies_just_after_a_late_pass(world):
    declare_rows(world)
    run_without_passes(world, 120)
    run_pass(world.stage.runtime, world.sub)
    world.clock.advance(DAY)
    assert statuses(world)["grant"]["reason"] == "unconfirmed"


def test_a_tick_that_stalls_while_it_marks_does_not_undo_a_pass(world):
    grant, _, _ = declare_rows(world)
    stalls = []

    def around(call, method, *args):
        if (method, *args[:1]) == ("put_many", "AssignmentsStatus") and not stalls:
            stalls.append(world.clock())
            world.storage.blobs.lose_lease("locks", shard_name(world.sub))
            run_pass(world.stage.runtime, world.sub)
        return call()

    world.around_storage(around)
    run_without_passes(world, 70)
    assert (len(stalls), grant.says) == (1, ("ok", "in-sync"))


def test_a_row_that_has_moved_keeps_the_status_from_its_new_shard(world):
    other, stays = world.add_subscription(), world.declare("stays", Role="Contributor")
    moves = world.declare("moves")
    world.settle()
    moves.edit(Scope=other)
    for _ in range(3):
        run_without_passes(world, 5)
        run_pass(world.stage.runtime, other)
    run_without_passes(world, 40)
    run_pass(world.stage.runtime, other)
    run_without_passes(world, 20)
    assert (stays.says[1], moves.says[1]) == ("unconfirmed", "in-sync")


@pytest.mark.parametrize("mishap", ["deleted", "damaged"])
def test_rows_are_marked_although_their_snapshot_is_lost(world, mishap):
    grant, _, _ = declare_rows(world)
    name = f"shards/{shard_name(world.sub)}.json"

    def around(call, method, *args):
        if (method, *args) == ("read", "snapshots", name):
            if mishap == "deleted":
                world.storage.blobs.delete("snapshots", name)
            else:
                world.storage.blobs.write("snapshots", name, b"?")
        return call()

    world.around_storage(around)
    run_without_passes(world, 70)
    assert grant.says[1] == "unconfirmed"


def test_a_row_that_has_moved_is_unconfirmed_while_its_new_shard_has_no_pass(world):
    other, row = world.add_subscription(), world.declare()
    world.settle()
    row.edit(Scope=other)
    run_without_passes(world, 70)
    assert row.says[1] == "unconfirmed"
