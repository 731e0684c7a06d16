"""`restore` takes back what undone rows brought, and goes round no guard in doing so."""

import json

import pytest
from msgspec import structs

from reconciler.core.ids import RowId
from reconciler.core.tables.editors import Editor
from reconciler.operations.everyday.proposal import write_proposal
from reconciler.operations.everyday.restore import prepare_restore
from tests.support.commands import run
from tests.support.world import DAY, HOUR, MINUTE


@pytest.fixture
def then(world):
    """A time at which all was well."""
    world.settle()
    at = world.clock()
    world.clock.advance(HOUR)
    return at


def restore(world, at, *more):
    result = run(world.stage, "restore", "--at", at.isoformat(), "--yes", "--json", *more)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_what_was_created_goes_at_once_and_what_was_adopted_stays(world, then):
    rows = world.store.edited.rows()
    created, adopted = world.declare("new"), world.declare("old", Role="Contributor").exists()
    world.settle()
    plan = restore(world, then)["plan"]
    assert [(c["action"], c["role_name"]) for c in plan["changes"]] == [("remove", "Reader")]
    assert [each["role_name"] for each in plan["let_go"]] == ["Contributor"]
    assert world.store.edited.rows() == rows
    world.play(5 * MINUTE, MINUTE)
    assert not created.live
    world.play(3 * DAY)
    assert world.said_of(adopted.live) == "undeclared"


def test_a_changed_row_gets_its_grant_back_and_loses_the_new_one_at_once(world):
    row = world.declare().exists()
    world.settle()
    at, old = world.clock(), row.key
    world.clock.advance(HOUR)
    row.edit(Role="Contributor")
    world.settle()
    plan = restore(world, at)["plan"]
    assert [(c["action"], c["role_name"]) for c in plan["called_off"]] == [("remove", "Reader")]
    world.play(5 * MINUTE, MINUTE)
    assert not row.live
    world.play(2 * DAY)
    assert world.tenant.find(*old) and not world.tenant.gaps(*old)


def test_a_row_that_was_moved_to_another_subscription_takes_its_grant_back(world):
    other, row = world.add_subscription(), world.declare()
    world.settle()
    at, old = world.clock(), row.key
    row.edit(Scope=other)
    world.settle()
    assert row.live
    restore(world, at)
    world.play(30 * MINUTE, 3 * MINUTE)
    assert world.tenant.find(*old) and not row.live


def test_a_grant_made_by_hand_while_its_row_waited_counts_as_adopted(world, then):
    row = world.declare(Start=f"{then + DAY:%Y-%m-%d %H:%M}")
    world.settle()
    row.exists()
    world.settle()
    restore(world, then)
    world.play(3 * DAY)
    assert row.live


def test_a_grant_that_was_owned_then_keeps_its_grace(world):
    row = world.declare()
    world.settle()
    row.delete()
    world.settle()
    at = world.clock()
    world.clock.advance(HOUR)
    row.edit()
    world.settle()
    restore(world, at)
    world.play(HOUR)
    assert world.said_of(row.live) == "removal-announced"


def test_a_grant_of_unknown_origin_keeps_its_grace(world, then):
    row = world.declare()
    world.settle()
    ledger, etag = world.store.records.ledger(world.sub)
    records = {text: structs.replace(each, origin="") for text, each in ledger.records.items()}
    world.store.records.save_ledger(world.sub, structs.replace(ledger, records=records), etag)
    restore(world, then)
    world.play(HOUR)
    assert world.said_of(row.live) == "removal-announced"


def test_the_same_deletion_by_another_command_keeps_its_grace(world, then):
    row = world.declare()
    world.settle()
    assert run(world.stage, "edit", "team/grant", "--delete", "--yes").exit_code == 0
    world.play(HOUR)
    assert world.said_of(row.live) == "removal-announced"


def test_too_many_removals_are_held(world, then):
    rows = world.declare_many(3)
    world.rules.edit(MaxRemovals="2")
    world.settle()
    assert [hold["reason"] for hold in restore(world, then)["plan"]["holds"]] == [
        "too-many-removals"
    ]
    world.play(HOUR)
    assert all(row.live for row in rows)
    world.raise_and_release()
    assert not any(row.live for row in rows)


def test_a_restored_row_that_goes_unreviewed_keeps_its_grace(world):
    row = world.declare(Justification="As it was")
    world.rules.edit(Mode="observe", ReviewEvery="30d", Unreviewed="remove", Grace="20d")
    world.settle()
    at = world.clock()
    world.rules.edit(Mode="enforce")
    row.edit(Justification="A mistake")
    world.settle()
    restore(world, at)
    world.play(50 * DAY, 10 * DAY)
    world.settle()
    assert world.said_of(row.live) == "removal-announced"


def test_a_protected_principal_keeps_the_grant(world, then):
    row = world.declare()
    world.rules.edit(Protected=world.user)
    world.settle()
    restore(world, then)
    world.play(2 * DAY)
    assert row.live


def test_an_adopted_privileged_grant_still_goes_at_its_approved_end(world, then):
    row = world.declare(Type="rbac", Role="User Access Administrator").exists()
    row.edit(Until=f"{then + 5 * DAY:%Y-%m-%d}")
    world.raise_and_release()
    assert row.says == ("ok", "in-sync")
    restore(world, then)
    world.play(3 * DAY)
    assert row.live
    world.play(4 * DAY, DAY)
    assert not row.live


def test_a_privileged_row_that_comes_back_needs_a_new_approval(world):
    row = world.declare(Role="User Access Administrator")
    world.raise_and_release()
    at = world.clock()
    row.delete()
    world.play(2 * DAY, HOUR * 8)
    assert not row.live
    assert [hold["reason"] for hold in restore(world, at)["plan"]["holds"]] == ["privileged"]
    world.settle()
    assert not row.live


def test_later_absent_and_leaver_rows_are_kept_and_listed(world):
    revoked, left = world.declare("revoked"), world.declare("left", Principal=world.group)
    world.settle()
    at = world.clock()
    revoked.edit(State="absent")
    left.delete()
    world.leaver(world.group)
    world.settle()
    done = restore(world, at)
    assert {row["row_key"] for row in done["kept"]} == {"revoked", "leaver"}
    assert [row["row_key"] for row in done["added"]] == ["left"]
    world.settle()
    assert not revoked.live and not left.live


def test_only_the_partition_is_restored(world, then):
    mine = world.declare()
    world.stage.put("Assignments", "other", "row", **mine.cells | {"Role": "Contributor"})
    restore(world, then, "--partition", "other")
    assert set(world.store.edited.rows(["Assignments"])) == {mine.id, world.anchor.id}


def test_a_restore_that_cannot_be_recorded_writes_nothing(world, then):
    row = world.declare().exists()
    world.settle()
    world.storage.tables.drop("Editors")
    result = run(world.stage, "restore", "--at", then.isoformat(), "--yes")
    assert result.exit_code == 1 and "init" in result.stderr
    assert world.store.edited.get(RowId(*row.id))


def test_a_restore_acts_for_the_editor_that_it_is_given(world, then):
    world.declare()
    world.step()
    runtime = world.stage.command_runtime()
    write_proposal(runtime, prepare_restore(runtime, then, editor=Editor(world.user, "Ada")))
    world.step()
    assert world.audit("row")[-1].actor == "Ada"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--at", "2020-01-01"], "No snapshot is as old"),
        (["--at", "2030-01-01"], "still to come"),
        (["--at", "1m", "--partition", "taem"], 'Did you mean "team"?'),
    ],
)
def test_a_time_or_partition_that_there_never_was_is_refused(world, then, flags, said):
    result = run(world.stage, "restore", *flags, "--yes")
    assert result.exit_code == 1 and said in result.stderr


DORMANT = pytest.mark.parametrize(
    ("cells", "reason"),
    [({"State": "ignore"}, "ignored"), ({"Start": "2027-01-08"}, "not-started")],
    ids=["ignore", "start"],
)


def woken(world, row):
    """The time before a bad edit made the row grant at once."""
    world.settle()
    at = world.clock()
    world.clock.advance(HOUR)
    row.edit(State="", Start="")
    world.settle()
    assert row.live
    return at


@DORMANT
def test_a_row_that_granted_nothing_then_loses_what_was_created_since(world, cells, reason):
    row = world.declare(**cells)
    plan = restore(world, woken(world, row))["plan"]
    assert [change["action"] for change in plan["changes"]] == ["remove"]
    world.step()
    assert "restore" in row.message and "add a row" not in row.message
    world.play(5 * MINUTE, MINUTE)
    assert not row.live
    world.settle()
    assert row.status.reason == reason
    world.play(5 * DAY)
    assert bool(row.live) == ("Start" in cells) and not world.holds


@DORMANT
def test_a_row_that_granted_nothing_then_keeps_what_was_adopted_since(world, cells, reason):
    row = world.declare(**cells).exists()
    restore(world, woken(world, row))
    world.play(2 * DAY)
    assert row.live and row.status.reason == reason


@DORMANT
def test_a_row_that_granted_nothing_then_keeps_what_was_created_before(world, cells, reason):
    row = world.declare()
    world.settle()
    row.edit(**cells)
    restore(world, woken(world, row))
    world.play(2 * DAY)
    assert row.live and row.status.reason == reason


def test_a_row_that_is_restored_to_ignore_goes_round_no_guard(world):
    row = world.declare(State="ignore")
    world.rules.edit(Protected=world.user)
    restore(world, woken(world, row))
    world.play(2 * DAY)
    assert row.live


def test_a_restore_says_whose_edits_it_undoes(world, then):
    world.declare("nameless")
    world.declare_as(world.stage.command_runtime().caller.object_id, "mine", Role="Tag Contributor")
    world.declare_as(world.approver, "theirs", Role="Contributor")
    notes = [note["message"] for note in restore(world, then)["notes"]]
    assert len(notes) == 2
    assert "security" in notes[1] and "team/theirs" in notes[1]
    assert "no name" in notes[0] and "team/nameless" in notes[0]
