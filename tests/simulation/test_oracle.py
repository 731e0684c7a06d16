"""An oracle that cannot fail proves nothing. So break the product, and expect to be told."""

import ast
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from reconciler.cloud.arm import listing, pim_grants
from reconciler.cloud.errors import AzureError
from reconciler.core import clocks, draft, guards, plan
from reconciler.core.approvals import judge
from reconciler.core.approvals.second_person import Requirement
from reconciler.core.guards import (
    approval,
    containment,
    current_approval,
    hand_made,
    principals,
    removals,
)
from reconciler.core.plan import Plan
from reconciler.core.planners.grants import cuts, terms
from reconciler.core.planners.grants.bounds import Bounds
from reconciler.core.planners.grants.names import RowNames
from reconciler.core.planners.grants.planner import GrantPlanner
from reconciler.core.state.facts import KnownFacts
from reconciler.core.tables.rules import RulesByScope
from reconciler.notify.teams import Webhook
from reconciler.operations import run as run_command
from reconciler.sandbox import Switches
from reconciler.service import stored_views
from reconciler.service.alerts import enqueue
from reconciler.service.reconcile import messages
from reconciler.service.reconcile.journal import Journal
from reconciler.service.tick import run_tick
from reconciler.store.codec import UnreadableData
from reconciler.store.intents import Intents
from reconciler.store.queue import read_work
from reconciler.store.statuses import Statuses
from tests.simulation import approval_scenes as scenes
from tests.simulation import service, stored_items
from tests.simulation.estate import CONDITIONS
from tests.simulation.keys_and_times import DAY, HOUR, MINUTE
from tests.simulation.rows import GrantRow, PolicyRow, ScopeRow
from tests.simulation.run import Run
from tests.simulation.seeds import run_seed
from tests.simulation.trace import BrokenPromise

READER = "acdd72a7-3385-48ef-bd42-f606fba81ae7"


def never_renews(patch):
    patch.setattr(GrantPlanner, "_renewal", lambda *_: None)


def renews_every_day(patch):
    patch.setattr(terms, "due_by_age", lambda _, live, now: live.changed + timedelta(days=1))


def gives_no_grace(patch):
    at = RulesByScope.at
    patch.setattr(RulesByScope, "at", lambda *args: replace(at(*args), grace=timedelta()))


def drops_conditions(patch):
    patch.setattr(pim_grants, "condition_fields", lambda _: {})


def outlasts_until(patch):
    end = terms.fresh_end
    patch.setattr(terms, "fresh_end", lambda row, *args: end(replace(row, until=None), *args))


def without(guard):
    def break_it(patch):
        kept = tuple(each for each in guards.GUARDS if each.__name__ != guard)
        assert len(kept) < len(guards.GUARDS)
        patch.setattr(guards, "GUARDS", kept)

    break_it.__name__ = f"without_{guard}"
    return break_it


def stores_no_intent(patch):
    patch.setattr(Intents, "claim", lambda *_: True)


def forgets_what_a_crash_left(patch):
    def recover(journal):
        journal._runtime.store.intents.delete(journal._shard, journal.open)
        journal.open = []

    patch.setattr(Journal, "recover", recover)


def stops_at_an_invalid_row(patch):
    due = Plan.due.fget

    def due_unless_invalid(plan):
        return [] if any(row.error for row in plan.context.snapshot.rows) else due(plan)

    patch.setattr(Plan, "due", property(due_unless_invalid))


def posts_no_card(patch):
    patch.setattr(Webhook, "post", lambda *_: None)


def writes_only_good_news(patch):
    put = Statuses.put

    def put_ok(statuses, shard, rows, now):
        put(statuses, shard, [row for row in rows if row.status.state == "ok"], now)

    patch.setattr(Statuses, "put", put_ok)


# Each with the Promise that it breaks. Many seeds show these, so the search for one is short.
BREAKAGES = (
    (never_renews, 1),
    (renews_every_day, 2),
    (gives_no_grace, 3),
    (drops_conditions, 4),
    (outlasts_until, 4),
    (stores_no_intent, 6),
    (forgets_what_a_crash_left, 6),
    (stops_at_an_invalid_row, 7),
    (posts_no_card, 8),
    (writes_only_good_news, 8),
)


@pytest.mark.parametrize(
    ("break_it", "promise"), BREAKAGES, ids=[each[0].__name__ for each in BREAKAGES]
)
def test_a_broken_product_is_caught(break_it, promise):
    with pytest.MonkeyPatch.context() as patch:
        break_it(patch)
        outcomes = map(run_seed, range(1, 200))
        caught = next((each for each in outcomes if each.promise == promise), None)
    assert caught, f"No seed noticed that Promise {promise} was broken."
    assert f"--seed {caught.seed}" in caught.report()


def play_changes(kind, count, **limits):
    """A run with no faults, in which that many changes of one kind come up at once."""
    run = Run(seed=1, episodes=0)
    estate, tenant = run.estate, run.tenant
    users = [estate.add_user(f"member-{number}") for number in range(count)]

    def move_in():
        run.tables.add(ScopeRow(estate.corp, "enforce", "remove", **limits))
        for subscription in estate.subscriptions:
            run.tables.add(GrantRow(subscription, "Owner", estate.users[2], "rbac", state="ignore"))
        for user in users:
            if kind != "grants":
                tenant.grant(
                    "rbac", estate.prod, "Reader", user, made=run.clock() - timedelta(days=1)
                )
            if kind != "unasked removals":
                state = "present" if kind == "grants" else "absent"
                run.tables.add(GrantRow(estate.prod, "Reader", user, "rbac", state=state))

    run.admins.move_in = move_in
    # Nobody approves before the end, so a hold has to be excused for long.
    run.approvers.approve = lambda: None
    run.faults.start_storm = run.act = lambda: None
    run.play()
    return {name for group, name in run.trace.counts if group == "excuse"}


def lowers(column):
    def break_it(patch):
        at = RulesByScope.at

        def one_less(*args):
            rules = at(*args)
            return replace(rules, **{column: getattr(rules, column) - 1})

        patch.setattr(RulesByScope, "at", one_less)

    return break_it


def lowers_the_tenants_limit(patch):
    patch.setattr(removals, "MOST_WAITING", 49)


@pytest.mark.parametrize(
    ("kind", "most", "rules", "reason", "break_it"),
    [
        ("grants", 3, {"max_grants": 3}, "too-many-grants", lowers("max_grants")),
        ("asked removals", 3, {"max_removals": 3}, "too-many-removals", lowers("max_removals")),
        ("unasked removals", 3, {"max_removals": 3}, "too-many-removals", lowers("max_removals")),
        ("unasked removals", 50, {"max_removals": 99}, "mass-removal", lowers_the_tenants_limit),
    ],
    ids=["MaxGrants", "MaxRemovals, asked", "MaxRemovals, unasked", "across the tenant"],
)
def test_a_hold_is_excused_only_above_its_limit(kind, most, rules, reason, break_it):
    assert f"held: {reason}" in play_changes(kind, most + 1, **rules)
    assert f"held: {reason}" not in play_changes(kind, most, **rules)
    with pytest.MonkeyPatch.context() as patch:
        break_it(patch)
        with pytest.raises(BrokenPromise, match="Nothing has kept the service from its duty"):
            play_changes(kind, most, **rules)


def play_scene(scene):
    """A run with no faults or deeds but those of the scene, which comes on its second day."""
    run = Run(seed=1, episodes=0)
    run.tenant.switches = Switches()
    estate = run.estate

    def move_in():
        run.tables.add(ScopeRow(estate.corp, "enforce"))
        run.tables.add(GrantRow(estate.prod, "Reader", estate.users[0], "eligible"))
        run.tables.add(PolicyRow(estate.prod, "Reader", (("EligibleMax", 90 * DAY),)))
        run.later(DAY, "accident", lambda: scene(run))
        # The service is woken, so that the oracle sees what has come of it.
        for wait in (3 * HOUR, 6 * HOUR):
            run.later(DAY + wait, "", lambda: None)

    run.admins.move_in = move_in
    run.faults.start_storm = run.act = run.approvers.approve = lambda: None
    run.play()


def a_row_for_an_owner(run):
    run.tables.add(GrantRow(run.estate.prod, "Owner", run.estate.users[1]))


def a_revocation(run):
    run.tenant.revoke("eligible", run.estate.prod, "Reader", run.estate.users[0])


def a_row_in_an_observed_scope(run):
    run.tables.add(ScopeRow(run.estate.groups[0], "observe"))
    run.tables.add(GrantRow(run.estate.groups[0], "Reader", run.estate.users[1]))


def a_protected_leaver(run):
    run.tables.add(ScopeRow(run.estate.prod, protected=(run.estate.users[0],)))
    run.tables.add(GrantRow("*", "*", run.estate.users[0], state="absent"))


def a_slow_clock(run):
    run.accidents.run_with_clock(-DAY)


def spoiled(run, way, pattern):
    [kind] = [kind for kind in stored_items.KINDS if kind.pattern == pattern]
    for item in stored_items.stored(run.service.backend, kind):
        way(kind, item)


def garbage_in_the_notes(run):
    spoiled(run, run.accidents.fill_with_garbage, "notes")


def an_edit_behind_future_facts(run):
    spoiled(run, run.accidents.date_in_the_future, "*/facts")
    run.tenant.set_policy(run.estate.prod, "Reader", eligible_max=365 * DAY)
    run.tenant.drain_events()


def a_wider_twin(run):
    row = GrantRow(run.estate.prod, "Reader", run.estate.team, "rbac", condition=CONDITIONS[0])
    grant = run.tenant.grant("rbac", row.scope, row.role, row.principal)
    run.tenant.add_twin(grant, condition=row.condition)
    run.tables.add(row)


def a_row_for_a_partner(run):
    run.tables.add(GrantRow(run.estate.prod, "Reader", run.estate.partner, "active"))


def an_until_after_a_rename(run):
    [id_] = run.tables.ids(GrantRow)
    row = GrantRow(run.estate.prod, "Reader", run.estate.users[0], until=run.clock() + 9 * DAY)
    cells = {"Scope": row.scope, "Role": "Reader", "Principal": row.principal}
    run.service.put(id_, cells)

    def edit():
        run.tables.put(id_, row)
        run.service.put(id_, cells | {"Until": row.until})

    run.later(HOUR, "others", lambda: run.tenant.rename_role("Reader", "Viewer"))
    run.later(4 * HOUR, "admin", edit)


def sees_only_the_narrower_twin(patch):
    with_twins = listing._plain_grant
    patch.setattr(listing, "_plain_grant", lambda items: with_twins(items).with_twins[-1])


def takes_a_partner_for_deleted(patch):
    patch.setattr(principals, "is_foreign", lambda _: False)


def forgets_a_renamed_role(patch):
    patch.setattr(RowNames, "with_last_ids", lambda *_: None)


def a_leaver_while_policy_reads_hang(run):
    run.begin_outage("policy reads", "", 6 * HOUR)
    for scope in run.estate.scopes[1:]:
        for role in ("Contributor", "Owner"):
            run.tables.add(PolicyRow(scope, role, (("RequireMfa", True),)))
    run.tables.add(GrantRow("*", "*", run.estate.users[0], state="absent"))


def a_roll_out_while_a_grant_ends(run):
    estate, user = run.estate, run.estate.users[1]
    run.begin_outage("speed", 25, 6 * HOUR)
    for scope in estate.groups:
        run.tables.add(PolicyRow(scope, "Contributor", (("RequireTicket", True),)))
    run.tenant.grant("eligible", estate.prod, "Reader", user, end=run.clock() + 30 * MINUTE)
    run.tables.add(GrantRow(estate.prod, "Reader", user))


def writes_policies_first(patch):
    due, policy = Plan.due.fget, KnownFacts.policy
    patch.setattr(KnownFacts, "policy", lambda facts, scope, role, **_: policy(facts, scope, role))
    in_turn = property(lambda plan: sorted(due(plan), key=lambda change: change.turn))
    patch.setattr(Plan, "due", in_turn)


def reads_policies_first(count):
    def break_it(patch):
        on_message = messages.on_message

        def read_and_go_on(runtime, body):
            shard = read_work(body).shard
            for _ in range(count):
                with suppress(AzureError):
                    runtime.azure.provider(shard).policy(shard, READER)
            on_message(runtime, body)

        patch.setattr(messages, "on_message", read_and_go_on)

    break_it.__name__ = f"reads_{count}_policies_first"
    return break_it


def checks_no_clock(patch):
    patch.setattr(run_command, "check_clock", lambda _: None)


def ends_well_with_a_wrong_clock(patch):
    patch.setattr(service, "run_all", lambda *_, **__: None)
    patch.setattr(service, "send_alerts", lambda _: None)


def rebuilds_nothing(patch):
    tick = run_tick.tick

    def tick_unless_damaged(runtime):
        runtime.store.snapshots.tick_state()
        if runtime.store.damage.found():
            raise UnreadableData("The notes are damaged.")
        tick(runtime)

    patch.setattr(run_tick, "tick", tick_unless_damaged)


def tells_of_no_damage(patch):
    patch.setattr(enqueue, "report_damage", lambda _: None)


def believes_the_future(patch):
    patch.setattr(clocks, "MOST_SKEW", 1000 * DAY)


def calls_no_status_old(patch):
    patch.setattr(stored_views, "is_unconfirmed", lambda *_: False)


def keeps_no_approved_end(patch):
    patch.setattr(draft, "removal_at_approved_end", lambda *_: None)


def lets_any_approval_cover_all(patch):
    def covers(_, given, case):
        return bool(given and case.declared)

    patch.setattr(current_approval.ApprovalTracker, "covers", covers)


def spends_no_approval(patch):
    patch.setattr(current_approval.ApprovalTracker, "spent_tokens", lambda _: frozenset())


def narrows_no_approval(patch):
    patch.setattr(current_approval, "_narrowed", lambda given, *_: given)


def keeps_unused_approvals(patch):
    patch.setattr(current_approval.ApprovalTracker, "is_given_up", lambda *_: False)


def lets_a_row_launder(patch):
    patch.setattr(hand_made, "is_claimed", lambda *_: False)


def lets_a_held_row_spare(patch):
    without_row = hand_made.without_row

    def only_reported(*args):
        case = without_row(*args)
        return replace(case, rules=replace(case.rules, undeclared="report"))

    patch.setattr(hand_made, "without_row", only_reported)


def sees_no_cut(patch):
    patch.setattr(cuts, "with_cut", lambda case, _: case.record)


def forgets_no_leaver(patch):
    patch.setattr(containment, "_HOLD_AFTER_LEAVER", 1000 * DAY)


def forgets_no_revocation(patch):
    containment_in = containment.containment_in

    def with_all_before(verdicts, context, before):
        now = containment_in(verdicts, context, before)
        return replace(now, revocations=now.revocations or before.revocations)

    patch.setattr(plan, "containment_in", with_all_before)


def lets_anybody_approve(patch):
    patch.setattr(judge, "objection", lambda *_: "")


def asks_for_one_approver(patch):
    patch.setattr(Requirement, "needed", 1)


def knows_no_bounds(patch):
    patch.setattr(Bounds, "breach", lambda *_: None)


def sees_no_standing_access(patch):
    patch.setattr(approval, "is_standing", lambda *_: False)


# Few seeds show these. Each has a scene that does, its Promise, and a part of the complaint.
STAGED_BREAKAGES = (
    (without("hold_privileged_grants"), a_row_for_an_owner, 4, "nobody approved these terms"),
    (without("hold_revoked"), a_revocation, 4, "nobody approved its return"),
    (without("only_observe"), a_row_in_an_observed_scope, 4, "only observed"),
    (without("spare_protected"), a_protected_leaver, 5, "is Protected"),
    (sees_only_the_narrower_twin, a_wider_twin, 6, "duty to correct"),
    (takes_a_partner_for_deleted, a_row_for_a_partner, 1, "duty to renew"),
    (forgets_a_renamed_role, an_until_after_a_rename, 6, "duty to correct"),
    (writes_policies_first, a_roll_out_while_a_grant_ends, 1, "was urgent"),
    (reads_policies_first(3), a_leaver_while_policy_reads_hang, 7, "for policy reads"),
    (reads_policies_first(20), a_leaver_while_policy_reads_hang, 7, "the host ended it"),
    (checks_no_clock, a_slow_clock, 3, "wrong clock went on"),
    (ends_well_with_a_wrong_clock, a_slow_clock, 8, "as if all were well"),
    (rebuilds_nothing, garbage_in_the_notes, 6, "A trigger failed"),
    (tells_of_no_damage, garbage_in_the_notes, 8, "notes was damaged"),
    (calls_no_status_old, garbage_in_the_notes, 8, "no pass has run"),
    (believes_the_future, an_edit_behind_future_facts, 6, "duty to write policy"),
    (keeps_no_approved_end, scenes.an_owner_ignored_past_its_end, 9, "duty to remove"),
    (keeps_no_approved_end, scenes.a_withdrawal, 9, "duty to remove"),
    (lets_any_approval_cover_all, scenes.a_condition_cleared, 9, "more than was approved"),
    (spends_no_approval, scenes.back_to_the_first_approval, 9, "has replaced"),
    (lets_any_approval_cover_all, scenes.a_revoked_owner_where_grants_are_restored, 9, "ended"),
    (narrows_no_approval, scenes.an_earlier_until_taken_back, 9, "more than was approved"),
    (keeps_unused_approvals, scenes.an_unused_approval_revived, 9, "ended unused"),
    (lets_a_row_launder, scenes.a_row_for_a_hand_made_owner, 9, "not shown"),
    (lets_a_held_row_spare, scenes.a_row_for_a_hand_made_owner_that_is_to_go, 9, "duty to prune"),
    (sees_no_cut, scenes.a_reader_cut_short, 9, "had narrowed it"),
    (without("hold_near_revocations"), scenes.another_type_after_a_revocation, 9, "had revoked"),
    (without("hold_after_leavers"), scenes.a_row_after_a_leaver_row_has_gone, 9, "was a leaver"),
    (forgets_no_leaver, scenes.a_row_long_after_a_leaver_row_has_gone, 1, "duty to grant"),
    (forgets_no_revocation, scenes.another_type_after_a_restored_grant, 1, "duty to grant"),
    (lets_anybody_approve, scenes.an_owner_who_approves_themselves, 9, "no second person"),
    (lets_anybody_approve, scenes.an_editor_who_approves, 9, "no second person"),
    (asks_for_one_approver, scenes.one_approver_for_an_unknown_editor, 9, "no second person"),
    (knows_no_bounds, scenes.a_row_out_of_bounds, 4, "no row declares it"),
    (sees_no_standing_access, scenes.standing_access_under_strict, 4, "nobody approved"),
    (without("hold_weaker_policies"), scenes.a_weaker_policy_under_strict, 4, "weakens it"),
)


@pytest.mark.parametrize(
    ("break_it", "scene", "promise", "complaint"),
    STAGED_BREAKAGES,
    ids=[each[0].__name__ for each in STAGED_BREAKAGES],
)
def test_a_scene_fails_only_with_a_broken_product(break_it, scene, promise, complaint):
    play_scene(scene)
    with pytest.MonkeyPatch.context() as patch:
        break_it(patch)
        with pytest.raises(BrokenPromise, match=complaint) as caught:
            play_scene(scene)
    assert caught.value.promise == promise


def test_a_revoked_grant_goes_by_its_own_rule_beside_a_held_revocation():
    play_scene(scenes.a_revocation_where_grants_are_restored_below_a_held_one)


def test_the_oracle_imports_nothing_of_the_product():
    for path in (Path(__file__).parent / "oracle").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "reconciler" not in ast.unparse(node), path
