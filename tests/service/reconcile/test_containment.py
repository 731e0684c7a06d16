"""What somebody else has cut short or narrowed stays so, as does a loss that nobody saw."""

import pytest

from reconciler.core.ids import Key
from reconciler.core.plan import Inputs, plan_shard
from reconciler.core.scopes.arm import READER
from reconciler.core.state.containment import Cut, Extent
from reconciler.core.state.facts import KnownFacts
from reconciler.core.state.future_times import ledger_as_of
from reconciler.core.state.ledger import GrantRecord, Ledger
from reconciler.core.state.listing import LiveGrant
from reconciler.core.text import iso
from reconciler.sandbox import Fault
from tests.support.core_examples import NOW, RG, SUB, USER, grant_row, scope_row
from tests.support.planning import plan, plan_inputs
from tests.support.world import CONDITION, DAY, GRANT_TYPES, HOUR, MINUTE, World

OTHER_CONDITION = CONDITION.replace("logs", "audit")


def granted(world, **cells):
    row = world.declare(**cells)
    world.raise_and_release()
    assert row.live
    return row


def by_hand(row, **changes):
    """Somebody edits the live grant in the portal."""
    as_it_is = {"end": row.live.end, "condition": row.live.condition}
    return row.world.tenant.grant(*row.key, **as_it_is | changes)


@pytest.mark.parametrize("role", ["Owner", "Reader"])
@pytest.mark.parametrize("type_", ["eligible", "active"])
def test_a_grant_that_is_cut_to_two_hours_runs_out_and_stays_gone(world, type_, role):
    row = granted(world, Type=type_, Role=role)
    end = by_hand(row, end=world.clock() + 2 * HOUR).end
    world.settle()
    assert (row.live.end, row.says) == (end, ("held", "revoked"))
    assert "brought its end forward" in row.message
    (hold,) = world.holds
    world.play(DAY)
    assert (row.live, row.says) == (None, ("held", "revoked"))
    assert [each.id for each in world.holds] == [hold.id]


@pytest.mark.parametrize("type_", GRANT_TYPES)
def test_a_condition_that_somebody_adds_stays_until_its_removal_is_approved(world, type_):
    row = granted(world, Type=type_)
    by_hand(row, condition=CONDITION)
    world.play(DAY)
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))
    world.raise_and_release()
    assert (row.live.condition, row.says) == (None, ("ok", "in-sync"))


@pytest.mark.parametrize(
    ("typed", "stays"),
    [
        (f"({CONDITION}) AND ({OTHER_CONDITION})", True),
        (f"{OTHER_CONDITION} AND {CONDITION}", True),
        (f"{CONDITION} AND @Resource[or] ForAnyOfAnyValues:StringEqualsIgnoreCase {{'or'}}", True),
        (f"({CONDITION}) AND ({OTHER_CONDITION}) or ({OTHER_CONDITION})", False),
        (f"{CONDITION} OR {OTHER_CONDITION}", False),
        (OTHER_CONDITION, False),
        (None, False),
    ],
)
def test_a_changed_condition_stays_only_if_it_adds_a_clause(world, typed, stays):
    row = granted(world, Condition=CONDITION)
    by_hand(row, condition=typed)
    world.settle()
    assert row.live.condition == (typed if stays else CONDITION)


def test_a_cut_right_after_our_own_write_stands(world):
    row = world.declare()
    world.step()
    end = by_hand(row, end=world.clock() + DAY).end
    world.play(2 * HOUR)
    assert (row.live.end, row.says) == (end, ("held", "revoked"))


def test_where_revoked_grants_are_restored_a_cut_is_undone_once(world):
    row = granted(world, Principal=world.group)
    by_hand(row, end=world.clock() + 100 * DAY)
    world.settle()
    assert row.live.end > world.clock() + 300 * DAY
    assert world.audit()[-1].restores
    by_hand(row, end=world.clock() + 100 * DAY)
    world.settle()
    assert row.says == ("held", "revoked-twice")


def test_a_cut_ends_the_approval_of_a_privileged_grant(world):
    world.rules.edit(OnRevoked="restore")
    row = granted(world, Role="Owner")
    end = by_hand(row, end=world.clock() + DAY).end
    world.settle()
    assert (row.live.end, row.says) == (end, ("held", "privileged"))
    world.raise_and_release()
    assert (row.live.end > end, row.says) == (True, ("ok", "in-sync"))


@pytest.mark.parametrize("role", ["Owner", "Reader"])
@pytest.mark.parametrize("then", ["removed", "cut shorter", "given a condition"])
def test_approving_to_undo_a_cut_does_not_cover_what_is_taken_later(world, tenant, role, then):
    row = granted(world, Role=role)
    by_hand(row, end=world.clock() + 20 * DAY)
    world.settle()
    world.on_writes(Fault.fail(400, "RoleAssignmentLimitExceeded"))
    world.raise_and_release()
    assert row.says[0] == "failed"
    if then == "removed":
        row.revoke()
    elif then == "cut shorter":
        by_hand(row, end=world.clock() + 10 * DAY)
    else:
        by_hand(row, condition=CONDITION)
    left, tenant.fault = row.live, None
    world.play(DAY)
    assert (row.live, row.says) == (left, ("held", "revoked"))
    world.raise_and_release()
    assert (row.live.condition, row.says) == (None, ("ok", "in-sync"))


def approved_in_vain(world, *holds):
    """The holds are approved, and Azure refuses every write until the fault is cleared."""
    world.on_writes(Fault.fail(400, "RoleAssignmentLimitExceeded"))
    world.approve(*holds)
    world.settle()


def test_approving_to_undo_a_condition_does_not_cover_one_that_takes_its_place(world, tenant):
    row = granted(world)
    by_hand(row, condition=CONDITION)
    world.settle()
    approved_in_vain(world)
    by_hand(row, condition=OTHER_CONDITION)
    tenant.fault = None
    world.play(DAY)
    assert (row.live.condition, row.says) == (OTHER_CONDITION, ("held", "revoked"))


def test_an_approval_that_a_removal_voided_stays_void_if_some_access_is_given_back(world, tenant):
    row = granted(world)
    by_hand(row, end=world.clock() + 20 * DAY)
    world.settle()
    approved_in_vain(world)
    row.revoke()
    world.settle()
    end, tenant.fault = tenant.grant(*row.key, end=world.clock() + 25 * DAY).end, None
    world.play(DAY)
    assert (row.live.end, row.says) == (end, ("held", "revoked"))


def test_approving_a_grant_near_a_cut_does_not_cover_a_later_removal(world, tenant):
    row = granted(world)
    by_hand(row, end=world.clock() + 20 * DAY)
    near = world.declare("near", Type="rbac", Scope=world.rg)
    world.settle()
    approved_in_vain(world, *(h for h in world.holds if h.changes[0].key.type == "rbac"))
    assert near.says[0] == "failed"
    row.revoke()
    tenant.fault = None
    world.play(DAY)
    assert (near.history, near.says) == ([], ("held", "revoked"))


@pytest.mark.parametrize("who", ["user", "group"])
@pytest.mark.parametrize("away", [None, {"State": "ignore"}, {"Duration": "8h"}])
def test_an_unused_approval_to_restore_ends_when_its_row_lets_go(world, tenant, who, away):
    row = granted(world, Role="Owner", Principal=getattr(world, who))
    row.revoke()
    world.settle()
    approved_in_vain(world)
    assert row.says[0] == "failed"
    row.edit(**away) if away else row.delete()
    world.settle()
    tenant.fault = None
    row.edit(State="", Duration="")
    world.play(DAY)
    assert (row.live, row.says[0]) == (None, "held")
    world.raise_and_release()
    assert row.live


def test_a_cut_that_is_taken_back_by_hand_holds_nothing(world):
    row = granted(world, Role="Owner")
    end = row.live.end
    by_hand(row, end=world.clock() + DAY)
    world.settle()
    by_hand(row, end=end)
    world.settle()
    assert (row.says, world.writes) == (("ok", "in-sync"), ["AdminAssign"])


def test_doing_by_hand_what_the_row_has_asked_for_is_no_revocation(world, tenant):
    row = granted(world)
    end = world.clock() + 5 * DAY
    row.edit(Until=iso(end), Condition=CONDITION)
    world.on_writes(Fault.fail(400, "RoleAssignmentLimitExceeded"))
    world.step()
    tenant.fault = None
    by_hand(row, end=end, condition=CONDITION)
    world.settle()
    row.edit(Until="", Condition="")
    world.settle()
    assert (row.live.end > end, row.live.condition) == (True, None)


@pytest.mark.parametrize(
    "edit",
    [{"State": "ignore"}, {"Condition": CONDITION}, {"Condition": CONDITION, "Duration": "2d"}],
)
def test_editing_its_row_there_and_back_does_not_undo_a_cut(world, edit):
    row = granted(world)
    by_hand(row, condition=CONDITION)
    row.edit(**edit)
    world.play(3 * DAY)
    assert row.says[0] == "ok"
    row.edit(**dict.fromkeys(edit, ""))
    world.settle()
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))


@pytest.mark.parametrize("state", ["absent", "ignore"])
def test_an_edit_before_the_next_pass_hides_no_revocation(world, state):
    row = granted(world)
    row.revoke()
    row.edit(State=state)
    world.settle()
    row.edit(State="present")
    world.settle()
    assert (row.live, row.says) == (None, ("held", "revoked"))


def test_having_a_cut_grant_removed_does_not_make_the_next_one_new(world):
    row = granted(world)
    by_hand(row, condition=CONDITION)
    row.edit(State="absent")
    world.settle()
    row.edit(State="present")
    world.settle()
    assert (row.live, row.says) == (None, ("held", "revoked"))


def test_a_row_may_end_a_cut_grant_sooner_still(world):
    row = granted(world)
    by_hand(row, end=world.clock() + 5 * DAY)
    world.step()
    end = world.clock() + 2 * DAY
    row.edit(Until=iso(end))
    world.settle()
    assert (row.live.end, row.says) == (end, ("ok", "in-sync"))
    row.edit(Until="")
    world.settle()
    assert (row.live.end, row.says) == (end, ("held", "revoked"))


def test_a_cut_that_its_row_has_followed_for_thirty_days_is_forgotten(world):
    row = granted(world, Type="rbac")
    by_hand(row, condition=CONDITION)
    world.settle()
    row.edit(Condition=CONDITION)
    world.play(31 * DAY)
    row.edit(Condition="")
    world.settle()
    assert row.live.condition is None


def test_our_own_cut_is_no_revocation_although_its_reply_was_lost(world, tenant):
    row = granted(world)
    world.on_writes(Fault.lost_reply())
    row.edit(Duration="30d")
    world.step()
    tenant.fault = None
    row.edit(Duration="")
    world.play(HOUR)
    assert row.says == ("ok", "in-sync")


@pytest.mark.parametrize("setting", ["approve", "allow"])
def test_a_privileged_grant_that_is_revoked_while_the_service_is_down_stays_gone(world, setting):
    world.rules.edit(Privileged=setting)
    row = granted(world, Type="active", Role="Owner", Duration="8h")
    row.revoke()
    world.skip(9 * HOUR)
    world.settle()
    assert (row.live, row.says) == (None, ("held", "revoked"))
    assert "no pass saw it run to its end" in row.message
    world.raise_and_release()
    assert row.live


def test_an_ordinary_grant_that_lapses_while_the_service_is_down_is_granted_anew(world):
    row = granted(world, Duration="8h")
    world.skip(9 * HOUR)
    assert row.live


def test_a_privileged_grant_that_is_seen_to_run_out_is_granted_anew(world, tenant):
    row = granted(world, Role="Owner", Duration="8h")
    world.on_writes(Fault.fail(400, "RoleAssignmentLimitExceeded"))
    world.play(9 * HOUR)
    assert not row.live
    tenant.fault = None
    world.play(DAY + MINUTE)
    assert row.live


def test_a_cut_counts_although_azure_gives_no_time_for_it():
    key, rows = Key("rbac", SUB, READER, USER), [scope_row(SUB, Mode="enforce")]
    rows.append(grant_row(Type="rbac"))
    owned = plan(rows, [LiveGrant(key, SUB, "name")]).ledger
    narrowed = LiveGrant(key, SUB, "name", condition=CONDITION)
    assert plan(rows, [narrowed], ledger=owned).verdicts[key].status.reason.value == "revoked"


def test_a_shorter_term_that_azure_gives_our_own_request_is_no_cut(world):
    row = world.declare()
    world.step()
    row.live.end -= HOUR
    world.settle()
    assert row.says == ("ok", "in-sync")


@pytest.mark.parametrize("refused_for", ["an edit", "a cut"])
def test_an_earlier_refusal_does_not_put_off_undoing_a_cut(world, tenant, refused_for):
    row = granted(world, Principal=world.group, Condition=CONDITION)
    world.on_writes(Fault.fail(400, "InvalidRoleAssignmentRequest"))
    if refused_for == "an edit":
        row.edit(Condition=OTHER_CONDITION)
    else:
        by_hand(row, end=world.clock() + 100 * DAY)
    world.play(5 * DAY, HOUR)
    refused = len(world.writes)
    give_up_at = world.clock() + 2 * DAY
    while len(world.writes) == refused:
        assert world.clock() < give_up_at
        world.play(HOUR)
    tenant.fault = None
    by_hand(row, end=world.clock() + 2 * HOUR)
    world.play(HOUR)
    assert (row.live.end > world.clock() + DAY, row.says) == (True, ("ok", "in-sync"))


def test_a_grant_that_a_list_omits_while_it_is_not_privileged_keeps_its_approval(world, tenant):
    world.rules.edit(PrivilegedRoles="Contributor", Undeclared="remove")
    row = granted(world, Role="Contributor")
    world.play(HOUR)
    world.rules.edit(PrivilegedRoles="")
    world.on_reads(Fault.partial(1.0), "roleEligibilitySchedule")
    world.settle()
    assert row.says == ("held", "revoked")
    tenant.fault = None
    world.rules.edit(PrivilegedRoles="Contributor")
    world.play(45 * DAY)
    assert (row.says, bool(row.live), len(world.writes)) == (("ok", "in-sync"), True, 2)


def cancel_and_enable(world):
    world.tenant.cancel_subscription(world.sub)
    world.play(2 * HOUR)
    world.tenant.restore_scope(world.sub)


@pytest.mark.parametrize("role", ["Owner", "Reader"])
@pytest.mark.parametrize("type_", GRANT_TYPES)
def test_a_condition_added_as_a_cancelled_subscription_returns_stays(world, type_, role):
    row = granted(world, Type=type_, Role=role)
    cancel_and_enable(world)
    by_hand(row, condition=CONDITION)
    world.play(2 * HOUR)
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))
    world.raise_and_release()
    assert (row.live.condition, row.says) == (None, ("ok", "in-sync"))


def test_an_end_brought_forward_as_a_cancelled_subscription_returns_stays(world):
    row = granted(world)
    cancel_and_enable(world)
    by_hand(row, end=world.clock() + 5 * HOUR)
    world.play(HOUR)
    world.play(DAY)
    assert (row.live, row.says) == (None, ("held", "revoked"))


@pytest.mark.parametrize("type_", GRANT_TYPES)
def test_a_grant_that_returns_unchanged_with_its_subscription_was_not_cut(world, type_):
    row = granted(world, Type=type_)
    cancel_and_enable(world)
    world.play(2 * HOUR)
    assert (row.says, len(world.writes)) == (("ok", "in-sync"), 1)


@pytest.mark.parametrize(
    ("outage", "says"), [(30 * MINUTE, ("ok", "in-sync")), (2 * HOUR, ("held", "revoked"))]
)
def test_our_removal_counts_as_a_revocation_if_azure_is_silent_on_it_for_an_hour(
    world, tenant, outage, says
):
    row = granted(world)
    world.on_writes(Fault.lost_reply())
    row.edit(State="absent")
    world.step()
    assert not row.live
    tenant.fault = lambda _: Fault.fail(503)
    world.play(outage)
    tenant.fault = None
    world.play(HOUR)
    row.edit(State="present")
    world.play(HOUR)
    assert (row.says, bool(row.live)) == (says, says[0] == "ok")


def test_a_cut_that_a_fast_clock_has_dated_in_the_future_counts_from_now():
    ahead = GrantRecord(cut=Cut(NOW + DAY, NOW + 2 * DAY), extent=Extent(NOW + DAY))
    record = ledger_as_of(Ledger({"grant": ahead}), NOW).records["grant"]
    assert (record.cut.at, record.extent.at) == (NOW, None)


def test_a_row_cannot_undo_a_cut_with_a_clause_that_ends_in_or(world):
    row = granted(world, Type="rbac")
    by_hand(row, condition=CONDITION)
    world.settle()
    row.edit(Condition=f"({CONDITION}) AND ({CONDITION}) OR (!({CONDITION}))")
    world.settle()
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))


def test_a_revocation_with_no_row_stands_while_its_scope_is_not_read():
    key = Key("rbac", RG.lower(), READER, USER)
    ledger = Ledger({key.text: GrantRecord(had=True, missing_since=NOW)})
    context, facts = plan([scope_row(SUB, Mode="enforce")]).context, {}
    inputs = Inputs(context.snapshot, context.service, context.listing, ledger)
    plan_inputs(inputs, NOW, facts)
    others = {text: fact for text, fact in facts.items() if not text.startswith("scope")}
    hurried = plan_shard(inputs, KnownFacts(others, NOW, put_off={"scope"}))
    assert [each.key for each in hurried.ledger.containment.revocations] == [key]


@pytest.mark.parametrize("type_", ["eligible", "active"])
def test_a_grant_that_we_cut_short_and_that_ended_before_the_lists_showed_it_is_not_revoked(
    world, type_
):
    ending = granted(world, Type=type_, Scope=world.rg)
    world.settle()
    world.tenant.switches.lag = 9 * MINUTE
    ending.edit(Until=iso(world.clock() + 10 * MINUTE))
    world.step()
    world.skip(MINUTE)
    world.skip(3 * MINUTE)
    world.skip(25 * MINUTE)
    wider = world.declare("wider", Type=type_)
    world.settle()
    assert not ending.live
    assert wider.live


@pytest.mark.parametrize("harm", ["cut", "revoked"])
def test_ignore_lets_go_of_a_grant_that_was_cut_or_revoked(world, harm):
    row = granted(world)
    by_hand(row, condition=CONDITION) if harm == "cut" else row.revoke()
    world.play(HOUR)
    row.edit(State="ignore")
    world.settle()
    row.delete()
    world.settle()
    if harm == "revoked":
        row.exists(age=0 * DAY)
    world.play(3 * DAY)
    assert row.live and world.said_of(row.live) == "undeclared"


def test_a_cut_stands_and_the_grant_is_ours_again_once_ignore_is_taken_back(world):
    row = granted(world)
    by_hand(row, condition=CONDITION)
    for state in ("present", "ignore", "present"):
        row.edit(State=state)
        world.play(HOUR)
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))
    row.delete()
    world.play(3 * DAY)
    assert not row.live


def test_a_condition_that_our_renewal_did_not_see_and_azure_kept_stays():
    world = World(omitted_condition="keep", lag=9 * MINUTE)
    row = world.declare().exists(age=39 * DAY)
    world.play(HOUR)
    world.clock.advance(DAY)
    by_hand(row, condition=CONDITION)
    world.play(2 * HOUR)
    assert world.writes == ["AdminUpdate"]
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))


def test_a_condition_that_our_update_did_not_see_and_azure_kept_stays():
    world = World(omitted_condition="keep", lag=9 * MINUTE)
    row = world.declare().exists()
    world.play(HOUR)
    by_hand(row, condition=CONDITION)
    row.edit(Until=world.clock() + 100 * DAY)
    world.play(2 * HOUR)
    assert world.writes == ["AdminUpdate"]
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))


@pytest.mark.parametrize("write", ["renewal", "update"])
def test_a_row_that_takes_on_a_kept_condition_cannot_drop_it_unapproved(write):
    world = World(omitted_condition="keep", lag=9 * MINUTE)
    row = world.declare().exists(age=39 * DAY if write == "renewal" else DAY)
    world.play(HOUR)
    world.clock.advance(DAY)
    by_hand(row, condition=CONDITION)
    if write == "update":
        row.edit(Until=world.clock() + 100 * DAY)
    world.step()
    assert world.writes == ["AdminUpdate"]
    world.clock.advance(10 * MINUTE)
    for condition in (CONDITION, ""):
        row.edit(Condition=condition)
        world.play(HOUR)
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))


def test_a_revocation_goes_on_holding_a_grant_above_it_once_its_scope_is_observed(world):
    world.row("Scopes", "above", Scope=world.mg, Mode="enforce")
    granted(world).revoke()
    world.settle()
    above = world.declare("above", Scope=world.mg)
    world.settle()
    world.rules.edit(Mode="observe")
    world.play(DAY)
    assert (above.live, above.says) == (None, ("held", "revoked"))
    world.raise_and_release()
    assert above.live


def test_a_condition_that_our_extension_added_is_no_cut_though_the_row_has_dropped_it():
    world = World(lag=9 * MINUTE)
    row = world.declare(Until=world.clock() + 5 * DAY).exists(left=5 * DAY)
    world.play(HOUR)
    world.tenant.fault = lambda call: (
        Fault.fail(400) if call.is_write and not world.writes else None
    )
    row.edit(Condition=CONDITION, Until=world.clock() + 400 * DAY)
    world.step()
    assert (world.writes, row.live.condition) == (["AdminUpdate", "AdminExtend"], CONDITION)
    world.clock.advance(10 * MINUTE)
    row.edit(Condition="")
    world.play(HOUR)
    assert (row.live.condition, row.says) == (None, ("ok", "in-sync"))
