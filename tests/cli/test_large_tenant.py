"""In a large tenant `status` and `plan --scope` read little, and say what a whole reading would."""

from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

import pytest
from msgspec import structs

from reconciler.service import summaries
from reconciler.service.reconcile.run_pass import run_pass
from reconciler.service.tick import read_tables
from reconciler.service.tick.run_tick import tick
from reconciler.store.backend import Entity, StorageError
from reconciler.store.edited import Edited
from reconciler.store.records import Records
from reconciler.store.shard_names import shard_name
from tests.support.commands import run
from tests.support.world import World

DAY = timedelta(days=1)


class Large(World):
    """Three subscriptions with rows of every kind, and things that need attention."""

    def __init__(self):
        super().__init__()
        self.staging, self.lab = self.add_subscription(), self.add_subscription("lab")
        self.here = self.declare_many(8, "here", Scope=self.rg)
        self.there = self.declare_many(14, "there", Scope=self.staging)
        for number, row in enumerate((*self.here, *self.there)):
            row.exists(left=(300 - number * 7 % 22) * DAY)
        self.declare("typo", Scope=self.lab, Role="Raeder")
        self.declare("owner", Scope=self.rg, Role="Owner")
        self.pattern = self.declare("pattern", Scope="/subscriptions/*", Principal=self.group)
        self.moved = self.declare("moved", Principal=self.app, Type="rbac")
        self.above = self.row("Scopes", "corp", Scope=self.mg)
        self.policy(Scope=self.lab, EligibleMax="365d")
        self.leaver(self.tenant.add_user("gone"))
        self.stray(scope=self.rg)
        self.step()
        self.moved.edit(Scope=self.lab)
        self.settle()
        self.step()

    def compared(self, *args):
        """The command's result, which must be that of a whole reading, and if it made one."""
        scans, scan = [], Edited.scan

        def noting(edited, table, partition=None):
            scans.append((table, partition))
            return scan(edited, table, partition)

        with patch.object(Edited, "scan", noting):
            short = run(self.stage, *args)
        # Release 0.1.0 stores no such mark.
        state = self.store.snapshots.tick_state()
        self.store.snapshots.save_tick_state(structs.replace(state, other_inputs=""))
        whole = run(self.stage, *args)
        self.store.snapshots.save_tick_state(state)
        assert (short.stdout, short.exit_code) == (whole.stdout, whole.exit_code)
        return short, ("Assignments", None) in scans

    def in_another_partition(self, scope):
        cells = {"Scope": scope, "Role": "AcrPull", "Principal": self.app, "Type": "rbac"}
        self.storage.tables.put("Assignments", Entity("other", "new", cells))


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(read_tables, "LARGE_FROM", 10)
    return Large()


def test_status_reads_no_shards_view_and_says_what_it_cannot_see(large):
    with patch.object(Records, "view", autospec=True, side_effect=Records.view) as view:
        run(large.stage, "status")
    assert [call.args[1] for call in view.call_args_list] == [""]
    result, was_whole = large.compared("status")
    assert not was_whole
    assert "deleted straight in Assignments after 2027" in result.stderr
    for text in ("ends soonest first", "in no row", "team/typo", "Waiting for approval"):
        assert text in result.stdout
    assert result.exit_code == 1


def test_status_sees_edits_before_the_tick_does(large):
    large.in_another_partition(large.lab)
    large.here[0].edit(Scope=large.staging)
    large.write_as(large.approver, {large.there[0].id: None})
    large.above.delete()
    for flags in ((), ("--scope", large.staging), ("--principal", "here-0"), ("--role", "AcrPull")):
        result, was_whole = large.compared("status", *flags)
        assert ("not-read-yet" in result.stdout, was_whole) == (True, False)
    large.stage.step()
    assert not large.compared("status")[1]


def test_status_does_without_summaries_and_never_trusts_old_ones(large):
    old = large.store.summaries.read()
    large.there[3].revoke()
    large.settle()
    large.store.summaries.save(old)
    assert not large.compared("status")[1]
    large.storage.blobs.write("records", "summaries", b"damaged")
    assert not large.compared("status")[1]


def test_status_shows_what_passes_found_that_could_not_finish(large):
    def refuse_statuses(call, method, *args):
        if method == "put_many" and args[0] == "AssignmentsStatus":
            raise StorageError("The table does not answer.")
        return call()

    large.around_storage(refuse_statuses)
    for row in large.there[3:5]:
        row.revoke()
        for _ in range(2):
            large.clock.advance(timedelta(minutes=6))
            with suppress(StorageError):
                run_pass(large.stage.runtime, large.staging)
            tick(large.stage.runtime)
        assert row.id[-1] in large.compared("status")[0].stdout


def test_status_shows_at_once_that_a_shard_has_stopped(large):
    large.storage.blobs.write("records", f"{shard_name(large.staging)}/ledger", b"damaged")
    run_pass(large.stage.runtime, large.staging)
    for _ in range(2):
        assert "is damaged" in large.compared("status")[0].stdout
        tick(large.stage.runtime)


def test_status_reads_the_view_of_a_shard_with_much_to_show(large, monkeypatch):
    monkeypatch.setattr(summaries, "_MOST_STORED", 6)
    large.stray(scope=large.staging)
    large.settle()
    large.step()
    assert large.store.summaries.read()[large.staging].view is None
    assert not large.compared("status")[1]


def test_status_marks_shards_whose_passes_have_stopped(large):
    large.clock.advance(timedelta(hours=2))
    assert large.compared("status")[1]
    tick(large.stage.runtime)
    result, was_whole = large.compared("status")
    assert ("unconfirmed" in result.stdout, was_whole) == (True, False)


def test_plan_for_a_scope_uses_its_snapshot_despite_edits_elsewhere(large):
    large.in_another_partition(large.staging)
    large.there[0].edit(Role="AcrPull")
    large.there[1].delete()
    large.here[0].revoke()
    for args in (("--scope", large.sub), ("--scope", large.rg, "--json", "--check")):
        result, was_whole = large.compared("plan", *args)
        assert ("Owner" in result.stdout, was_whole) == (True, False)


def undo_an_edit(large):
    large.here[0].edit_as(large.approver, Role="Owner")
    large.here[0].edit_as(large.approver, Role="Reader")


EDITS = {
    "added": lambda large: large.in_another_partition(large.rg),
    "changed": lambda large: large.here[0].edit(State="absent"),
    "deleted": lambda large: large.here[0].delete(),
    "undone": undo_an_edit,
    "moved in": lambda large: large.there[0].edit(Scope=large.sub),
    "deleted after moving out": lambda large: large.moved.delete(),
    "a leaver": lambda large: large.declare(
        "new", Scope="*", Role="*", Principal=large.app, State="absent"
    ),
    "a pattern deleted": lambda large: large.pattern.delete(),
    "no scope": lambda large: large.declare("new", Scope="nonsense"),
    "the rules above": lambda large: large.above.edit(Protected=large.user),
    "an approval": lambda large: large.approve(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_plan_for_a_scope_reads_everything_until_the_tick_has_seen_an_edit_to_it(large, edit):
    EDITS[edit](large)
    assert large.compared("plan", "--scope", large.sub)[1]
    large.stage.step()
    assert not large.compared("plan", "--scope", large.sub)[1]
