"""Rows that span shards cost few reads, and their statuses stay true."""

from collections import Counter

import pytest

from reconciler.sandbox import Fault
from reconciler.service import stored_views
from reconciler.store.backend import Entity
from reconciler.store.shard_names import shard_name
from tests.support.world import HOUR, MINUTE


def count_reads(world):
    """From now on, how often the service reads each table, and the partition `parts`."""
    reads = Counter()

    def around(call, method, *args):
        if method in ("get", "scan"):
            reads[f"{method} parts" if "parts" in args else args[0]] += 1
        return call()

    world.around_storage(around)
    return reads


def name_of(world, user):
    return world.tenant.principal(user).sign_in_name


def patterns(world, count=6):
    rows = world.declare_many(count, Scope="/subscriptions/*")
    world.settle()
    assert {row.says for row in rows} == {("ok", "in-sync")}
    return rows


def stored_parts(world):
    return list(world.storage.tables.scan("Service", "parts"))


def test_a_leavers_name_is_read_once_and_an_unseen_grant_goes_at_once(world):
    other = world.add_subscription()
    world.settle()
    grant = world.stray("rbac", other)
    world.tenant.drain_events()
    reads = count_reads(world)
    leaver = world.leaver(name_of(world, world.user))
    world.step()
    assert world.tenant.history(grant)[-1].ended
    world.settle()
    assert (reads["Names"], leaver.says) == (1, ("ok", "in-sync"))


def test_a_leaver_row_that_comes_to_name_another_removes_only_theirs(world):
    leaver = world.leaver(name_of(world, world.user))
    world.settle()
    other = world.tenant.add_user("other")
    kept, lost = world.stray("rbac"), world.stray("rbac", principal=other)
    leaver.edit(Principal=name_of(world, other))
    world.step()
    assert [bool(world.tenant.history(each)[-1].ended) for each in (kept, lost)] == [False, True]


def test_passes_look_up_a_name_that_the_tick_could_not(world):
    grant = world.stray("rbac")
    world.settle()
    world.leaver(name_of(world, world.user))
    world.tenant.fault = lambda request: Fault.hang() if request.service == "graph" else None
    started = world.clock()
    world.stage.tick()
    assert world.clock() - started <= MINUTE / 4
    world.tenant.fault = None
    world.stage.work()
    assert world.tenant.history(grant)[-1].ended


def test_a_new_leaver_has_no_role_definitions_read_again(world):
    world.declare()
    world.settle()
    world.tenant.calls.clear()
    world.leaver(world.group)
    world.step()
    paths = [call.url.lower().partition("?")[0] for call in world.tenant.calls]
    assert any(path.endswith("/roleassignments") for path in paths)
    assert not any(path.endswith("/roledefinitions") for path in paths)


def test_a_leaver_is_not_done_while_a_shard_has_not_looked(world):
    other = world.add_subscription()
    grant = world.stray("rbac", other)
    world.settle()
    done = world.declare("done", Scope="*", Role="*", Principal=world.app, State="absent")
    world.settle()
    leaver = world.leaver(world.user)
    with world.store.lease(shard_name(other)):
        for _ in range(4):
            world.skip(6 * MINUTE)
            assert leaver.says == ("pending", "not-read-yet")
    assert "staging" in leaver.message
    assert done.says == ("ok", "in-sync")
    world.settle()
    assert world.tenant.history(grant)[-1].ended
    assert leaver.says == ("ok", "in-sync")


def test_a_tick_reads_the_parts_of_many_patterns_only_when_one_changes(world):
    other = world.add_subscription()
    rows = patterns(world)
    assert rows[0].message == "2 matches: 2 ok."
    reads = count_reads(world)
    world.settle()
    assert reads["get parts"] and not reads["scan parts"]
    world.tenant.revoke("eligible", other, "Reader", rows[0].cells["Principal"])
    world.settle()
    assert rows[0].status.state != "ok"
    assert "staging" in rows[0].message


@pytest.mark.parametrize("is_damaged", [False, True])
def test_lost_parts_change_no_status_and_are_stored_again(world, is_damaged):
    rows = patterns(world)
    (stored,) = stored_parts(world)
    if is_damaged:
        world.storage.tables.put("Service", Entity("parts", stored.row, {"Format": 1, "Data": "{"}))
    else:
        world.storage.tables.delete_many("Service", [("parts", stored.row)])
    world.skip(MINUTE)
    # An edit has the view made anew, and after a quarter of an hour it waits for no shard.
    world.declare()
    for _ in range(2):
        world.clock.advance(16 * MINUTE)
        world.stage.tick()
        assert rows[0].message == "1 match: 1 ok."
    world.settle()
    assert [row.values for row in stored_parts(world)] == [stored.values]


def test_one_shards_lost_parts_hide_nothing_that_another_has_found(world):
    other = world.add_subscription()
    rows = patterns(world)
    world.storage.tables.delete_many("Service", [("parts", shard_name(world.sub))])
    world.tenant.revoke("eligible", other, "Reader", rows[0].cells["Principal"])
    with world.store.lease(shard_name(world.sub)):
        for _ in range(3):
            world.skip(6 * MINUTE)
        assert rows[0].status.state != "ok"
        assert "staging" in rows[0].message
        assert rows[1].message == "2 matches: 2 ok."


def test_parts_move_back_into_the_state_once_they_are_few(world):
    first, *rows = patterns(world)
    first.delete()
    world.settle()
    assert not stored_parts(world)
    assert {row.message for row in rows} == {"1 match: 1 ok."}


def test_many_patterns_are_unconfirmed_with_their_shard(world):
    rows = patterns(world)
    world.clock.advance(2 * HOUR)
    found = stored_views.statuses(world.stage.runtime)
    assert {row.status.reason.value for row in found} == {"unconfirmed"}
    for _ in range(2):
        world.stage.tick()
        world.clock.advance(6 * MINUTE)
    assert {row.says for row in rows} == {("pending", "unconfirmed")}
