"""After a crash, a lost reply or a race, the end is that of a clean run, with a whole audit."""

from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from reconciler.demo.stage import Stage
from reconciler.operations.pause import pause, resume
from reconciler.operations.run import run_all
from reconciler.sandbox import Fault
from reconciler.service.reconcile.run_pass import run_pass
from reconciler.store import names
from reconciler.store.backend import Conflict, StorageError
from reconciler.store.pause import Pause
from reconciler.store.queue import Work
from reconciler.store.shard_names import shard_name
from tests.support.world import DAY, HOUR, MINUTE, World


class Crash(BaseException):
    """No handler of the product's catches it, as none would catch the end of the process."""


def busy_world(**switches):
    """The next pass grants, renews and removes, by PIM and by plain assignment."""
    world = World(**switches)
    world.rows = [
        world.declare("granted"),
        world.declare("plain", Type="rbac", Scope=world.rg),
        world.declare("renewed", Role="Contributor").exists(left=5 * DAY),
        world.declare("removed", Principal=world.group, State="absent").exists(),
    ]
    return world


def ending(world):
    """All that must come out the same however the run went."""
    tenant = world.tenant
    made = Counter(write.request_type or write.method for write in tenant.writes if write.changed)
    return {
        "grants": {grant.key: tenant.gaps(grant) for grant in tenant.grants()},
        "writes made": made,
        "writes sent and not audited": {w.name for w in tenant.writes if w.method != "DELETE"}
        - {entry.id for entry in world.audit()},
        "audited as made": Counter(e.step for e in world.audit() if e.result == "accepted"),
        "audited rows": len(world.audit("row")),
        "statuses": [row.says for row in world.rows],
        "open intents": world.store.intents.of(world.sub),
    }


@pytest.fixture(scope="module")
def clean():
    world = busy_world()
    world.settle()
    assert ending(world)["writes made"] == Counter(
        ["AdminAssign", "PUT", "AdminExtend", "AdminRemove"]
    )
    return ending(world)


def step_and_crash(world, number, after):
    """Says which storage or Azure call crashed, or None if the step makes fewer."""
    calls, crashed = count(), []

    def around(call, *what):
        # A dead process runs no `finally` either.
        if not crashed and next(calls) != number:
            return call()
        if not crashed:
            crashed.append(what[:2])
            if after:
                call()
            for lease in world.storage.blobs.leases():
                world.storage.blobs.dangle_lease(*lease)
        raise Crash

    world.tenant.handle = lambda request: around(
        lambda: type(world.tenant).handle(world.tenant, request), request
    )
    world.around_storage(around)
    try:
        world.step()
    except Crash:
        return crashed[0]
    finally:
        del world.tenant.handle
        world.stage.restart()
    return None


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.no_cover
def test_a_crash_at_each_call_in_turn_ends_as_a_clean_run_does(clean, after):
    for number in count():
        world = busy_world()
        if not (call := step_and_crash(world, number, after)):
            break
        # The lease runs out; an intent that never reached Azure is given up; the write shows.
        for minutes in (2, 11, 11, 2):
            world.skip(minutes * MINUTE)
        assert ending(world) == clean, f"after a crash at call {number}, {call}"
    assert number > 40


@pytest.mark.parametrize(
    "fault",
    [Fault.lost_reply(), Fault.commit_then_fail(), Fault.no_connection(), Fault.fail(503)],
    ids=lambda fault: fault.kind,
)
@pytest.mark.parametrize("lag", [0, 9])
def test_a_write_with_no_clear_answer_is_made_exactly_once(clean, fault, lag):
    world = busy_world(lag=lag * MINUTE)
    world.on_writes(fault)
    world.step()
    world.tenant.fault = None
    world.play(HOUR)
    assert ending(world) == clean


def test_a_lost_reply_doubles_no_role_policy_or_plain_removal(world, tenant):
    rows = [world.role(), world.policy(ActiveMax="30d")]
    rows.append(world.declare(Type="rbac", State="absent").exists())
    world.on_writes(Fault.lost_reply())
    world.play(HOUR)
    assert world.writes == ["DELETE", "PUT", "PATCH"]
    assert [entry.result for entry in world.audit()] == ["accepted"] * 3
    assert {row.says for row in rows} == {("ok", "in-sync")}


def test_doubled_messages_do_no_harm(clean):
    world = busy_world()
    world.stage.tick()
    for _ in range(5):
        world.store.queue.send(Work(world.sub, world.clock()))
    world.stage.work()
    world.settle()
    assert ending(world) == clean


@pytest.mark.parametrize(
    "text", ["", "{", '{"format":1,"data":{"shard":"/","at":"2027-01-04T09:30:00Z"}}']
)
def test_a_poison_message_is_set_aside_and_holds_up_nothing(clean, text):
    world = busy_world()
    world.storage.queues.send(names.QUEUE, text)
    with world.stage.expect_failed_trigger():
        world.settle()
    assert ending(world) == clean
    assert (world.store.queue.waiting(), len(world.stage.failures)) == (0, 5)


def during_write(world, number, act):
    """Act once, just before Azure gets the service's write with this number."""
    writes = count()

    def hook(request):
        if request.is_write and next(writes) == number:
            act()

    world.tenant.fault = hook


def test_a_second_worker_and_the_command_leave_a_leased_shard_alone(clean):
    world, results = busy_world(), []

    def others():
        results.append(run_pass(world.stage.command_runtime(), world.sub))
        results.extend(run_all(world.stage.command_runtime()).results)

    during_write(world, 1, others)
    world.settle()
    assert [(result.busy, result.writes) for result in results] == [(True, ())] * 2
    assert ending(world) == clean


@pytest.mark.parametrize("number", range(4))
def test_a_worker_that_stalls_and_loses_its_lease_doubles_nothing(clean, number):
    world, results = busy_world(), []

    def stall():
        world.storage.blobs.lose_lease(names.LOCKS, f"sub-{world.sub.rpartition('/')[2]}")
        world.clock.advance(2 * MINUTE)
        results.append(run_pass(world.stage.command_runtime(), world.sub))

    during_write(world, number, stall)
    with world.stage.expect_failed_trigger():
        world.settle()
    # The first worker finds that the ledger has been saved since, and gives up.
    assert [type(failure) for failure in world.stage.failures] == [Conflict]
    assert not results[0].busy
    assert ending(world) == clean


@pytest.mark.parametrize("stalls_at", [("put_many", "Audit"), ("write_if_unchanged", "Intents")])
def test_a_worker_that_stalls_leaves_the_intent_of_the_one_that_overtook_it(world, stalls_at):
    row, stalls = world.declare(), []

    def be_overtaken(call, method, *args):
        if (method, *args[:1]) == stalls_at and not stalls:
            stalls.append(world.clock())
            world.storage.blobs.lose_lease(names.LOCKS, shard_name(world.sub))
            world.on_writes(Fault.lost_reply())
            run_pass(world.stage.command_runtime(), world.sub, retry=True)
        return call()

    world.stage.tick()
    world.on_writes(Fault.fail(403))
    world.around_storage(be_overtaken)
    with suppress(Conflict):
        run_pass(world.stage.runtime, world.sub)
    world.tenant.fault = None
    world.play(HOUR)
    assert stalls and row.live
    assert [entry.result for entry in world.audit()].count("accepted") == 1


def test_a_worker_that_stalls_while_it_writes_statuses_leaves_the_newer_ones(world, tenant):
    row = world.declare()
    world.settle()
    other, stalls = Stage(tenant, world.storage), []

    def be_overtaken(call, method, *args):
        if (method, *args[:1]) == ("put_many", "AssignmentsStatus") and not stalls:
            stalls.append(world.clock())
            for lease in world.storage.blobs.leases():
                world.storage.blobs.lose_lease(*lease)
            tenant.fault = None
            other.play(20 * MINUTE, 5 * MINUTE)
            world.declare("later", Role="Contributor")
            other.play(20 * MINUTE, 5 * MINUTE)
        return call()

    world.around_storage(be_overtaken)
    world.on_reads(Fault.fail(403), "roleEligibilitySchedules")
    for _ in range(4):
        world.skip(15 * MINUTE)
    assert (len(stalls), row.says) == (1, ("ok", "in-sync"))


def stall_in_writing_statuses(world, meanwhile):
    """Makes a pass that writes one new row's status, and loses its lease in doing so."""
    stalls = []

    def stall(call, method, *args):
        if (method, *args[:1]) == ("put_many", "AssignmentsStatus") and not stalls:
            stalls.append(world.clock())
            world.storage.blobs.lose_lease(names.LOCKS, shard_name(world.sub))
            meanwhile()
        return call()

    world.declare("new", Role="Contributor")
    world.stage.tick()
    world.around_storage(stall)
    run_pass(world.stage.runtime, world.sub)
    assert stalls


def test_a_worker_that_stalls_brings_back_no_status_of_a_deleted_row(world):
    row = world.declare()
    world.settle()

    def delete_it():
        row.delete()
        world.stage.tick()

    stall_in_writing_statuses(world, delete_it)
    assert row.status is None


def test_a_worker_that_stalls_leaves_a_later_releases_view_alone(world):
    world.settle()
    blobs, name = world.storage.blobs, f"{shard_name(world.sub)}/view"
    newer = b'{"format": 99, "data": {}}'
    stall_in_writing_statuses(world, lambda: blobs.write(names.RECORDS, name, newer))
    assert blobs.read(names.RECORDS, name).data == newer


def test_a_pause_takes_effect_in_the_middle_of_a_pass():
    world = busy_world()
    during_write(world, 0, lambda: world.store.service.pause(Pause(world.clock(), "security")))
    world.settle()
    assert len(world.writes) == 1


def test_a_pass_stops_starting_writes_after_five_minutes_and_stays_due(world, tenant):
    rows = world.declare_many(12)
    tenant.fault = lambda request: world.clock.advance(MINUTE / 2) if request.is_write else None
    world.step()
    assert len(world.writes) == 10
    world.step()
    assert all(row.live for row in rows)


def test_no_write_is_sent_while_its_intent_cannot_be_stored(world):
    def refuse(call, method, name, *_):
        if (method, name) == ("insert", names.INTENTS):
            raise StorageError("Storage refused.")
        return call()

    world.declare()
    world.around_storage(refuse)
    with world.stage.expect_failed_trigger():
        world.settle()
    assert world.writes == []


def test_writes_reach_the_audit_table_once_it_is_back(clean):
    world = busy_world()

    def refuse(call, method, name, *_):
        if (method, name) == ("put_many", names.AUDIT) and world.writes:
            raise StorageError("Storage refused.")
        return call()

    world.around_storage(refuse)
    with world.stage.expect_failed_trigger():
        for span in (MINUTE, MINUTE, 2 * HOUR):
            world.skip(span)
    world.stage.restart()
    world.settle()
    assert ending(world) == clean


def test_a_role_is_not_written_again_after_a_crash_that_loses_the_facts(world, tenant):
    pause(world.stage.command_runtime())
    world.role()
    world.stage.play(5 * MINUTE)
    resume(world.stage.command_runtime())

    def crash_on_saving_facts(call, method, *args):
        if method == "write" and args[1].endswith("/facts") and tenant.writes:
            raise Crash
        return call()

    world.around_storage(crash_on_saving_facts)
    with pytest.raises(Crash):
        world.stage.step()
    world.stage.restart()
    world.clock.advance(20 * MINUTE)
    world.stage.play(HOUR)
    assert len(tenant.custom_roles()) == len(tenant.writes) == 1


def test_an_edited_role_that_flickers_after_a_crash_is_not_made_again(world, tenant):
    tenant.add_custom_role("Restarter", [world.sub], ["*/read"])
    role = world.role(Description="Restarts")
    tenant.switches.role_flicker = 5 * MINUTE

    def crash_after_the_write(call, method, *args):
        if tenant.writes:
            raise Crash
        return call()

    world.around_storage(crash_after_the_write)
    with pytest.raises(Crash):
        world.stage.step()
    world.around_storage(lambda call, *_: call())
    world.play(HOUR)
    assert (world.writes, role.says) == (["PUT"], ("ok", "in-sync"))
