"""A principal is both eligible and active for a role. Updating one may delete the other."""

from itertools import count

import pytest

from reconciler.operations.pause import pause, resume
from reconciler.operations.run import run_all
from reconciler.sandbox import Fault
from tests.service.reconcile.test_crashes import step_and_crash
from tests.support import card_checks
from tests.support.world import CONDITION, DAY, HOUR, MINUTE, START, World

OK = ("ok", "in-sync")


@pytest.fixture
def world():
    return World(update_other_kind="delete")


def both(world, **cells):
    return world.declare("eligible", **cells), world.declare("active", Type="active", **cells)


def narrowed_beside(world, role="Reader", **active):
    """An eligible grant that the next pass narrows, and an active one that has no row."""
    row = world.declare(Role=role, Until=START + 20 * DAY).exists()
    terms = {"made": START - DAY, "end": START + 100 * DAY} | active
    return row, world.tenant.grant("active", world.sub, role, world.user, **terms)


def cards(world):
    return [card.code for card in card_checks.told(world.tenant)]


@pytest.mark.parametrize("extend", ["within_14_days", "any_time"])
@pytest.mark.parametrize("shape", ["either", "id_needed"])
def test_400_days_leave_both_alive_with_no_gap_and_no_alert(extend, shape):
    world = World(update_other_kind="delete", extend=extend, extend_shape=shape)
    rows = both(world, Condition=CONDITION)
    world.play(400 * DAY)
    for row in rows:
        assert (row.gaps, row.says, row.live.condition) == ([], OK, CONDITION)
        assert {version.ended_why for version in row.history} == {"replaced", None}
    assert "AdminUpdate" not in world.writes
    assert set(cards(world)) <= {"digest"}
    # An early extension is asked for once in a term.
    refused = [write for write in world.tenant.writes if not write.changed]
    assert len(refused) == (5 if extend == "within_14_days" else 0)


@pytest.mark.parametrize("lag", [0, 9])
def test_with_no_extension_at_all_updates_prevent_the_lapse_and_both_stay(lag):
    world = World(update_other_kind="delete", extend="refused", lag=lag * MINUTE)
    rows = both(world, Duration="100d")
    world.play(400 * DAY)
    for row in rows:
        assert (row.says, bool(row.live)) == (OK, True)
        assert all(end - start <= (2 * lag + 1) * MINUTE for start, end in row.gaps)
    assert set(cards(world)) - {"digest", "in-flight"} == {"put-back"}


def test_both_near_their_ends_do_not_wait_for_each_other():
    world = World()
    rows = [row.exists(left=8 * MINUTE) for row in both(world)]
    world.settle()
    assert [row.gaps for row in rows] == [[], []]


def test_one_kind_alone_is_extended_where_azure_wants_the_schedules_id():
    world = World(extend_shape="id_needed", update="refused")
    rows = [world.declare().exists(left=DAY)]
    rows.append(world.declare("active", Type="active", Scope=world.rg).exists(left=DAY))
    world.play(2 * DAY)
    assert (world.writes, [row.gaps for row in rows]) == (["AdminExtend"] * 2, [[], []])


def test_a_permanent_grant_beside_the_other_kind_is_left_alone(world, tenant):
    tenant.set_policy(world.sub, "Reader", eligible_max="permanent")
    row = world.declare().exists(left=None)
    world.stray("active", role="Reader")
    world.play(50 * DAY)
    assert (world.writes, row.says) == ([], OK)


@pytest.mark.parametrize("extend", ["within_14_days", "any_time"])
def test_widening_takes_an_extension_or_waits_for_one(world, tenant, extend):
    tenant.switches.extend = extend
    row = world.declare().exists(left=30 * DAY, condition=CONDITION)
    world.stray("active", role="Reader")
    world.settle()
    if extend == "within_14_days":
        assert (row.says, row.live.condition) == (("pending", "waiting"), CONDITION)
        assert "could delete the active grant" in row.message
        world.play(17 * DAY)
    assert (row.says, row.live.condition) == (OK, None)
    assert "AdminUpdate" not in world.writes


def test_a_grant_that_may_become_permanent_is_ok_while_it_waits(world, tenant):
    tenant.set_policy(world.sub, "Reader", eligible_max="permanent")
    row = world.declare(Duration="permanent").exists(left=30 * DAY)
    world.stray("active", role="Reader")
    world.settle()
    assert (row.says, bool(row.live.end)) == (OK, True)
    world.play(17 * DAY)
    assert (row.live.end, row.gaps) == (None, [])


@pytest.mark.parametrize(
    "terms", [{"condition": CONDITION}, {"start": START + 5 * DAY}, {"end": None}], ids=str
)
def test_an_undeclared_owner_is_put_back_as_it_was_by_one_run_and_stays_undeclared(
    world, tenant, terms
):
    tenant.set_policy(world.sub, "Owner", active_max="permanent")
    tenant.grant("rbac", world.sub, "Owner", world.approver)
    row, was = narrowed_beside(world, "Owner", **terms)
    run_all(world.stage.command_runtime())
    back = tenant.find(was)
    assert (was.ended_why, row.live.end) == ("displaced", START + 20 * DAY)
    assert (back.start, back.end, back.condition) == (max(was.start, START), was.end, was.condition)
    world.play(2 * DAY)
    assert (world.writes, world.said_of(was)) == (["AdminUpdate", "AdminAssign"], "undeclared")
    assert cards(world).count("put-back") == 1
    assert not world.store.records.ledger(world.sub).value.exposed


def test_an_earlier_end_that_the_policy_forces_on_a_put_back_is_nobodys_cut(world, tenant):
    eligible, active = both(world)
    world.play(HOUR)
    tenant.set_policy(world.sub, "Reader", active_max=30 * DAY)
    world.play(2 * HOUR)
    eligible.edit(Until=START + 300 * DAY)
    world.play(HOUR)
    assert active.history[0].ended_why == "displaced"
    assert (active.live.end < START + 31 * DAY, active.says) == (True, OK)
    assert "revoked" not in cards(world)


def test_a_grant_that_was_cut_is_put_back_as_it_was_left_and_stays_held(world, tenant):
    eligible, active = both(world)
    world.play(HOUR)
    tenant.grant(*active.key, end=START + 50 * DAY)
    world.play(HOUR)
    eligible.edit(Until=START + 300 * DAY)
    world.play(HOUR)
    assert active.history[1].ended_why == "displaced"
    assert (active.live.end, active.says) == (START + 50 * DAY, ("held", "revoked"))


def test_putting_back_neither_gives_an_approval_nor_ends_one(world, tenant):
    tenant.grant("rbac", world.sub, "Owner", world.approver)
    eligible, active = both(world, Role="Owner")
    world.raise_and_release()
    eligible.edit(Until=START + 300 * DAY)
    world.play(50 * DAY)
    assert (active.history[0].ended_why, active.says, active.gaps) == ("displaced", OK, [])

    end = active.live.end
    active.edit(Duration="170d")
    eligible.edit(Until=START + 290 * DAY)
    world.settle()
    assert (active.history[-2].ended_why, active.live.end) == ("displaced", end)
    assert active.says == ("held", "privileged")


def test_a_removal_that_a_guard_stops_is_not_had_by_narrowing_the_other_kind(world):
    world.rules.edit(MaxRemovals=0)
    world.declare(Condition=CONDITION).exists()
    active = world.declare("active", Type="active", State="absent").exists(left=90 * DAY)
    world.settle()
    assert (active.history[0].ended_why, active.gaps) == ("displaced", [])
    assert active.says == ("held", "too-many-removals")


def test_putting_back_does_not_postpone_an_announced_removal(world):
    eligible, active = both(world)
    world.settle()
    active.delete()
    world.play(20 * HOUR)
    eligible.edit(Condition=CONDITION)
    world.play(5 * HOUR)
    assert [version.ended_why for version in active.history] == ["displaced", "removed"]


def test_a_removal_goes_first_and_is_not_put_back(world):
    eligible = world.declare(Condition=CONDITION).exists()
    active = world.declare("active", Type="active", State="absent").exists(left=90 * DAY)
    world.play(HOUR)
    assert world.writes == ["AdminRemove", "AdminUpdate"]
    assert (active.live, eligible.live.condition) == (None, CONDITION)


def test_what_is_to_be_removed_by_now_is_not_put_back(world, tenant):
    _, was = narrowed_beside(world)
    world.on_writes(Fault.lost_reply())
    world.step()
    tenant.fault = None
    leaver = world.leaver(world.user)
    world.play(HOUR)
    assert (tenant.history(was), leaver.says) == ([was], OK)
    assert "AdminAssign" not in world.writes


@pytest.mark.parametrize("position", ["keep", "delete"])
@pytest.mark.parametrize("deed", ["revoke", "cut short"])
def test_containment_that_the_lists_do_not_show_yet_is_not_undone(position, deed):
    world = World(update_other_kind=position, lag=9 * MINUTE)
    eligible, active = both(world)
    world.play(HOUR)
    if deed == "revoke":
        active.revoke()
    else:
        active.exists(age=0 * DAY, left=30 * DAY)
    eligible.edit(Condition=CONDITION)
    world.play(HOUR)
    assert (eligible.live.condition, world.writes.count("AdminAssign")) == (CONDITION, 2)
    if (position, deed) != ("keep", "cut short"):
        assert (active.live, active.says) == (None, ("held", "revoked"))
        assert "not-put-back" in cards(world)


def test_a_cancellation_just_after_our_write_is_not_undone():
    world = World()
    _, was = narrowed_beside(world, start=START + DAY)
    world.step()
    world.tenant.register.requests_by_key[was.key][0].cancelled = True
    world.tenant.end_grant(was, world.tenant.admin_id, "cancelled")
    world.settle()
    assert world.tenant.find(was) is None


def test_nothing_comes_back_after_somebody_revoked_all_that_they_could_see(world, tenant):
    row, was = narrowed_beside(world)
    world.on_writes(Fault.lost_reply())
    world.step()
    tenant.fault = None
    row.revoke()
    world.play(HOUR)
    assert (row.live, tenant.find(was)) == (None, None)


def test_no_update_is_sent_beside_a_grant_that_was_made_after_the_lists(world, tenant):
    world.declare().exists(age=39 * DAY)
    world.settle()
    made = []

    def grant_when_the_policy_is_read(request):
        if "policy" in request.collection and not made:
            made.append(world.stray("active", role="Reader"))

    tenant.fault = grant_when_the_policy_is_read
    world.play(2 * DAY)
    assert (made[0].ended, "AdminUpdate" in world.writes) == (None, False)


def test_a_pause_holds_it_and_the_status_says_so(world, tenant):
    _, was = narrowed_beside(world)
    world.on_writes(Fault.lost_reply())
    world.step()
    tenant.fault = None
    pause(world.stage.command_runtime())
    world.play(DAY)
    assert (tenant.find(was), world.said_of(was)) == (None, "paused")
    resume(world.stage.command_runtime())
    world.step()
    assert tenant.find(was).end == was.end


def test_it_comes_back_no_longer_than_the_policy_allows_by_now(world, tenant):
    _, was = narrowed_beside(world, end=None)
    world.settle()
    assert START + 179 * DAY < tenant.find(was).end < START + 180 * DAY
    assert "allows at most 180d" in str(world.audit())


def test_it_comes_back_while_its_policy_cannot_be_read(world, tenant):
    _, was = narrowed_beside(world)
    world.on_writes(Fault.lost_reply())
    world.step()
    world.on_reads(Fault.fail(500), "roleManagementPolic")
    world.store.records.save_facts(world.sub, type(world.store.records.facts(world.sub))())
    world.settle()
    assert tenant.find(was).end == was.end


def test_one_with_minutes_left_just_ends(world, tenant):
    _, was = narrowed_beside(world, end=START + 4 * MINUTE)
    world.settle()
    assert (world.writes, world.said_of(was)) == (["AdminUpdate"], None)


def test_one_that_azure_will_not_take_back_is_failed_until_its_scope_goes(world, tenant):
    mfa = {"Enablement_Admin_Assignment": {"enabledRules": ["MultiFactorAuthentication"]}}
    tenant.set_policy(world.rg, "Reader", rules=mfa)
    world.declare(Scope=world.rg, Condition=CONDITION).exists()
    was = world.stray("active", world.rg, "Reader")
    world.play(HOUR)
    assert (world.said_of(was), "policy-refused" in cards(world)) == ("policy-refused", True)
    tenant.delete_scope(world.rg)
    world.play(DAY)
    assert world.said_of(was) is None


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.no_cover
def test_a_crash_at_each_call_in_turn_loses_neither_grant(after):
    for number in count():
        world = World(update_other_kind="delete")
        row = world.declare(Until=START + 20 * DAY).exists()
        active = world.declare("active", Type="active").exists(left=100 * DAY)
        if not (call := step_and_crash(world, number, after)):
            break
        for minutes in (2, 16, 2, 2):
            world.skip(minutes * MINUTE)
        ending = (row.live.end, active.live and active.live.end, active.says, len(active.history))
        assert ending == (START + 20 * DAY, START + 100 * DAY, OK, 2), call
        assert set(cards(world)) == {"put-back"}, call
    assert number > 40


def test_where_passes_are_days_apart_both_are_extended_in_the_same_one():
    world = World(update="refused")
    rows = [row.exists(left=2 * DAY) for row in both(world)]
    world.step()
    assert all(row.live.end > START + 100 * DAY for row in rows)


def test_a_permanent_grant_that_only_an_update_could_widen_says_what_to_do(world):
    row = world.declare().exists(left=None, condition=CONDITION)
    world.stray("active", role="Reader")
    world.settle()
    assert (row.says, world.writes) == (("pending", "waiting"), [])
    assert "remove one of the two" in row.message


def test_a_request_that_came_before_the_listed_version_is_no_revocation(world, tenant):
    tenant.revoke(tenant.grant("active", world.sub, "Reader", world.user))
    _, was = narrowed_beside(world, made=START)
    world.step()
    assert (was.ended_why, tenant.find(was).end) == ("displaced", was.end)


def test_putting_back_does_not_make_a_hand_made_owner_legitimate(world, tenant):
    tenant.grant("rbac", world.sub, "Owner", world.approver)
    eligible = world.declare("eligible", Role="Owner")
    world.raise_and_release()
    active = world.declare("active", Type="active", Role="Owner", State="ignore").exists(
        left=99 * DAY
    )
    eligible.edit(Until=START + 20 * DAY)
    world.play(2 * DAY)
    assert (active.history[0].ended_why, bool(active.live)) == ("displaced", True)
    assert active.says == ("held", "privileged")


def test_an_update_waits_for_the_others_unanswered_write_though_that_failed_before():
    world = World(update_other_kind="delete", lag=9 * MINUTE)
    eligible, active = (row.exists(left=90 * DAY) for row in both(world))
    world.settle()
    world.on_writes(Fault.fail(400, "Odd"))
    eligible.edit(State="absent")
    world.step()

    # The write lands, but neither its reply nor a later question says so.
    def leave_in_doubt(request):
        if request.is_write:
            return Fault.commit_then_fail()
        return Fault.fail(503) if "ScheduleRequests/" in request.path else None

    world.tenant.fault = leave_in_doubt
    while eligible.live:
        world.play(MINUTE)
    sent = len(world.writes)
    active.edit(Until=START + 30 * DAY)
    world.step()
    assert len(world.writes) == sent
    world.tenant.fault = None
    world.play(HOUR)
    assert (eligible.live, active.live.end) == (None, START + 30 * DAY)


def test_an_update_waits_while_a_list_may_only_have_left_the_other_kind_out(world, tenant):
    tenant.set_policy(world.sub, "Reader", eligible_max="permanent")
    eligible, active = (row.exists(left=60 * DAY) for row in both(world, Duration="90d"))
    world.settle()
    world.on_reads(Fault.partial(1), "roleAssignment")
    eligible.edit(Duration="permanent")
    world.play(5 * MINUTE)
    tenant.fault = None
    world.play(HOUR)
    assert (active.gaps, active.says) == ([], OK)
    assert "AdminUpdate" not in world.writes
