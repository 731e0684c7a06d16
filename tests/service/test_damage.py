"""Damage to each kind of item that the service stores for itself."""

import pytest

from reconciler.demo.stage import Stage
from reconciler.operations.pause import pause
from reconciler.sandbox import Fault
from reconciler.store.shard_names import shard_name
from tests.support import card_checks
from tests.support.commands import run
from tests.support.world import DAY, HOUR, MINUTE

REBUILT = [
    "snapshots/notes",
    "snapshots/tables",
    "snapshots/shards/{shard}.json",
    "records/{shard}/facts",
    "records/{shard}/view",
    "records/tenant/view",
    "records/alerts/index",
    "records/alerts/{shard}",
    "records/alerts/tenant",
    "records/alerts/service",
    "Service/service/heartbeat",
    "Service/service/identity",
    "Service/service/stranger",
    "Shards/{shard}/state",
    "Shards/{shard}/cue:roles",
    "Intents/{shard}/any",
    "Outbox/notes/any",
    "Outbox/events/any",
]


class Item:
    """A blob, or a table's row."""

    def __init__(self, world, name):
        self.world, self.storage = world, world.storage
        self.name = name.format(shard=shard_name(world.sub))
        self.place, self.path = self.name.split("/", 1)
        self.is_blob = self.place.islower()

    def spoil(self, version=1):
        if self.is_blob:
            self.storage.blobs.write(self.place, self.path, b'{"format":%d,"data":7}' % version)
        else:
            self.world.stage.put(self.place, *self.path.split("/"), Format=version, Data=b"?")
        self._spoiled = self._stored()

    @property
    def is_untouched(self):
        return self._stored() == self._spoiled

    def _stored(self):
        if self.is_blob:
            return self.storage.blobs.read(self.place, self.path)
        return self.storage.tables.get(self.place, *self.path.split("/"))


def spoil(world, name, version=1):
    item = Item(world, name)
    item.spoil(version)
    return item


def told(world, code="damage-found"):
    return " ".join(card.text for card in card_checks.told(world.tenant) if card.code == code)


@pytest.mark.parametrize("name", REBUILT)
def test_what_can_be_rebuilt_is_rebuilt_and_told_and_renewals_go_on(world, name):
    grant = world.declare(Duration="4d")
    world.settle()
    item = spoil(world, name)
    if name.startswith("snapshots/shards"):
        with world.stage.expect_stopped_pass():
            world.play(HOUR, 5 * MINUTE)
    world.play(8 * DAY, DAY)
    assert (grant.gaps, grant.says, item.is_untouched) == ([], ("ok", "in-sync"), False)
    assert item.path in told(world)
    before = told(world)
    world.play(8 * DAY, DAY)
    assert told(world) == before


@pytest.mark.parametrize("name", REBUILT)
def test_a_later_releases_format_is_left_alone(world, name):
    world.declare()
    world.settle()
    item = spoil(world, name, version=99)
    world.stage = Stage(world.tenant, world.storage, strict=False)
    world.declare("other", Role="Contributor")
    for _ in range(3):
        world.skip(4 * DAY)
    assert item.is_untouched


@pytest.mark.parametrize("is_deleted", [False, True])
def test_rebuilt_notes_keep_a_shard_whose_last_row_is_gone(world, tenant, is_deleted):
    world.rules.edit(Scope=world.mg)
    other = tenant.add_subscription("staging", world.mg)
    grant = world.declare(Scope=other)
    world.settle()
    world.rules.edit(Scope=world.sub)
    grant.delete()
    world.settle()
    if is_deleted:
        world.storage.blobs.delete("snapshots", "notes")
    else:
        spoil(world, "snapshots/notes")
    world.settle()
    assert world.said_of(grant.live) == "observed"


def test_rebuilt_notes_keep_the_tree_while_azure_does_not_give_it(world):
    world.rules.edit(Scope=world.mg)
    world.settle()
    spoil(world, "snapshots/notes")
    world.on_reads(Fault.fail(500), "/descendants")
    grant = world.declare()
    world.settle()
    assert grant.live


def test_rebuilt_tables_keep_a_rows_last_valid_version_and_audit_no_change(world):
    world.settle()
    world.rules.edit(Mode="enforec")
    world.settle()
    changes = len(world.audit("row"))
    spoil(world, "snapshots/tables")
    grant = world.declare()
    world.settle()
    assert grant.live and len(world.audit("row")) == changes + 1


def test_a_damaged_view_clears_no_alert_and_shows_in_status(world):
    world.declare(Until="soon")
    world.settle()
    spoil(world, "records/{shard}/view")
    assert "view is damaged" in " ".join(run(world.stage, "status").stdout.split())
    world.clock.advance(8 * DAY)
    world.stage.notify()
    assert not any("Cleared" in card.title for card in card_checks.told(world.tenant))


def test_a_row_that_is_set_aside_is_kept(world):
    world.settle()
    item = spoil(world, "Intents/{shard}/any")
    world.settle()
    assert world.storage.blobs.names("records", f"damaged/{item.name}")


def test_run_waits_until_the_service_has_said_again_who_it_is(world):
    world.settle()
    spoil(world, "Service/service/identity")
    grant = world.declare()
    assert (run(world.stage, "run").exit_code, grant.live) == (1, None)
    world.step()
    assert run(world.stage, "run").exit_code == 0


def test_what_run_rebuilds_is_told(world):
    world.settle()
    spoil(world, "snapshots/notes")
    assert run(world.stage, "run").exit_code == 0
    assert "snapshots/notes" in told(world)


def test_damage_that_run_mends_while_it_sends_alerts_is_told(world):
    world.settle()
    item = spoil(world, "records/alerts/index")
    run(world.stage, "run")
    assert not item.is_untouched
    world.play(HOUR)
    assert "alerts/index" in told(world)


def test_commands_that_only_read_work_and_mend_nothing(world):
    world.declare()
    world.settle()
    names = ("snapshots/notes", "snapshots/tables", "Service/service/heartbeat", "Outbox/events/x")
    items = [spoil(world, name) for name in names]
    assert [run(world.stage, command).exit_code for command in ("status", "plan")] == [0, 0]
    assert "snapshots/notes is damaged" in run(world.stage, "doctor", "--json").stdout
    assert all(item.is_untouched for item in items)


@pytest.mark.parametrize("kind", ["person", "role"])
def test_a_damaged_pin_is_kept_and_fails_only_its_row(world, kind):
    row = world.role() if kind == "role" else world.declare(Principal="group:Operators")
    world.settle()
    (pin,) = world.storage.tables.scan("Names")
    item = spoil(world, f"Names/{pin.partition}/{pin.row}")
    world.storage.blobs.delete("records", f"{shard_name(world.sub)}/facts")
    other = world.declare("other", Role="Contributor")
    world.settle()
    assert other.live and item.is_untouched
    assert row.says == ("failed", "damaged") and pin.row in row.message


def test_a_damaged_pin_fails_only_the_leaver_who_is_found_by_it(world, tenant):
    world.declare(Principal="group:Operators")
    world.settle()
    (pin,) = world.storage.tables.scan("Names")
    spoil(world, f"Names/{pin.partition}/{pin.row}")
    tenant.delete_principal(world.group)
    leaver = world.leaver("group:Operators")
    world.settle()
    assert leaver.says == ("failed", "damaged")


def test_a_damaged_approval_is_kept_and_told_and_approves_nothing(world):
    grant = world.declare(Role="Owner")
    world.step()
    world.approve()
    (row,) = world.storage.tables.scan("Approvals")
    item = spoil(world, f"Approvals/{row.partition}/{row.row}")
    world.settle()
    assert (grant.live, item.is_untouched, row.row in told(world)) == (None, True, True)


def test_a_damaged_audit_entry_is_kept_and_hides_no_other(world):
    item = spoil(world, f"Audit/{world.clock().date()}/00")
    pause(world.stage.command_runtime(), "an incident")
    result = run(world.stage, "history")
    assert "an incident" in result.stdout and "is damaged" in " ".join(result.stderr.split())
    assert item.is_untouched


def test_a_damaged_pause_is_kept_and_told(world):
    item = spoil(world, "Pause/service/pause")
    world.settle()
    assert item.is_untouched and "unknown time" in told(world, "left-paused")


def test_a_card_with_more_damage_than_it_can_list_says_where_the_rest_is(world):
    world.settle()
    for number in range(60):
        spoil(world, f"Outbox/notes/{number}")
    world.settle()
    assert "log names them all" in told(world)
