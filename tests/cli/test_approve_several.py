"""What an approver is shown, and deciding on several holds at once."""

import json

import pytest

from tests.support.people import ApproversWorld, said


@pytest.fixture
def world():
    return ApproversWorld()


def test_a_short_duration_is_not_shown_as_a_short_access(world):
    notes = {"Justification": "eight hours", "TicketSystem": "Jira", "TicketNumber": "OPS-7"}
    world.owner(world.eve, Duration="8h", **notes)
    shown = said(world.run_as(world.ana, "approve", world.hold.id, answer="n"))
    assert "Owner for web-oncall" in shown
    assert (
        'Access ends: never, as it is renewed every 8 hours Justification: "eight hours" '
        'Ticket: "Jira OPS-7" Last edited by: eve@example.com'
    ) in shown
    (hold,) = json.loads(world.run_as(world.ana, "approve", "--json").stdout)
    expected = {
        "access_ends": None,
        "access_ends_in_words": "never, as it is renewed every 8 hours",
        "justification": "eight hours",
        "ticket": "Jira OPS-7",
        "edited_by": "eve@example.com",
    }
    assert expected.items() <= hold["changes"][0].items()
    assert [each["name"] for each in hold["approvers"]] == ["ana", "ben", "cy"]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({}, "never, as it is renewed for as long as the row is there"),
        ({"Type": "rbac"}, "never Last edited by: unknown"),
        ({"Until": "2027-03-01T17:00Z", "Duration": "1d"}, "2027-03-01 17:00 UTC"),
    ],
)
def test_the_end_of_access_is_in_plain_words(world, cells, words):
    world.owner(None, **cells)
    assert f"Access ends: {words}" in said(world.run_as(world.ana, "approve"))


@pytest.fixture
def rows(world):
    return [world.owner(world.eve, id_, Principal=id_) for id_ in (world.user, world.ben)]


def test_several_ids_give_an_array_and_each_entry_has_the_reason(world, rows):
    ids = [hold.id for hold in world.holds]
    result = world.run_as(world.ana, "approve", *ids, ids[0], "--reason", "CAB 12", "-y", "--json")
    assert [each["id"] for each in json.loads(result.stdout)] == ids
    world.settle()
    assert all(row.live for row in rows)
    assert said(world.run_as(world.ana, "history")).count('reason "CAB 12"') == 2


@pytest.mark.parametrize("command", ["approve", "reject"])
def test_if_one_id_is_refused_nothing_is_stored(world, rows, command):
    ids = [hold.id for hold in world.holds]
    assert world.run_as(world.ana, command, *ids, "0" * 12, "--reason", "x", "-y").exit_code == 1
    assert world.run_as(world.ben, "approve", *ids, "-y").exit_code == 1
    assert not world.store.approvals.all()


@pytest.mark.parametrize(
    "args",
    [
        ["reject", "abc"],
        ["reject", "--reason", "No"],
        ["reject", "abc", "--reason", " "],
        ["approve", "--reason", "Yes"],
        ["approve", "abc", "--reason", "x" * 1001],
    ],
)
def test_a_missing_id_or_a_bad_reason_is_a_usage_error(world, args):
    assert world.run_as(world.ana, *args).exit_code == 2


def test_a_withdrawn_approval_costs_its_grant_and_no_other(world, rows):
    world.stray("rbac", role="Owner", principal=world.approver)
    ids = {hold.changes[0].key.principal: hold.id for hold in world.holds}
    world.run_as(world.ana, "approve", *ids.values(), "-y")
    world.settle()
    command = ("approve", "--withdraw", ids[world.user], "--reason", "Wrong person", "-y", "--json")
    result = world.run_as(world.cy, *command)
    assert "remove eligible Owner for web-oncall" in said(result)
    assert json.loads(result.stdout)["grants"][0]["principal"] == world.user
    world.settle()
    assert [bool(row.live) for row in rows] == [False, True]
    entry = world.audit("command")[-1]
    assert (entry.action, entry.actor, entry.principal) == (
        "withdraw",
        "cy@example.com",
        world.user,
    )
    assert "already withdrawn" in said(world.run_as(world.cy, *command))
    world.approve_as(world.ana)
    assert rows[0].live


def test_an_approval_can_be_withdrawn_before_it_counts(world):
    row, hold_id = world.owner(None), world.hold.id
    world.approve_as(world.ana)
    assert "is not granted" in said(world.run_as(world.ana, "approve", "--withdraw", hold_id, "-y"))
    assert "was withdrawn" in said(world.approve_as(world.ben))
    world.approve_as(world.ben)
    assert not row.live
    world.approve_as(world.cy)
    assert row.live


def test_only_a_current_approval_of_a_privileged_grant_can_be_withdrawn(world):
    row, replaced = world.owner(world.eve), world.hold.id
    world.approve_as(world.ana)
    row.edit_as(world.eve, Duration="30d")
    world.step()
    world.approve_as(world.ana)
    world.rules.edit(MaxGrants="0")
    world.owner(world.eve, "plain", Role="Reader")
    of_a_limit = world.hold.id
    world.approve_as(world.ana)
    refusals = {replaced: "replaced it", of_a_limit: "not for a privileged", "abc": "No approval"}
    for hold_id, why in refusals.items():
        result = world.run_as(world.ana, "approve", "--withdraw", hold_id, "-y")
        assert result.exit_code == 1 and why in said(result)


def test_doctor_says_what_a_name_is_worth(world):
    assert "can give any name" in said(world.run_as(world.ana, "doctor"))
    world.rules.edit(Approvers="")
    world.step()
    assert "their own included" in said(world.run_as(world.ana, "doctor"))


def test_a_withdrawal_by_the_command_holds_though_its_row_is_damaged(world):
    row, hold_id = world.owner(world.eve), world.hold.id
    world.run_as(world.ana, "approve", hold_id, "-y")
    world.run_as(world.ana, "approve", "--withdraw", hold_id, "-y")
    (stored,) = (each for each in world.storage.tables.scan("Approvals") if "withdrawn" in each.row)
    world.storage.tables.put("Approvals", stored._replace(values={"Format": 1, "Data": "{"}))
    world.settle()
    assert not row.live
