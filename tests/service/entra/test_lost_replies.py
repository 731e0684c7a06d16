"""Graph picks a request's id, so a POST whose reply is lost is looked for, and never repeated."""

import pytest

from reconciler.sandbox import Fault
from tests.support.world import DAY, HOUR, MINUTE, START, World

ALLOW = {"Privileged": "allow"}


def one_row_for_each_post(world, scope, role):
    def row(name, **cells):
        principal = world.tenant.add_user(name)
        return world.declare(name, Scope=scope, Role=role, Principal=principal, **cells)

    return {
        "AdminAssign": row("new", Type="active", Duration="90d"),
        "AdminExtend": row("ending", Duration="90d").exists(left=2 * DAY),
        "AdminUpdate": row("narrowed", Until=START + 20 * DAY).exists(),
        "AdminRemove": row("gone", State="absent").exists(),
        "Cancel": row("future", State="absent").exists(start=START + 9 * DAY),
    }


@pytest.fixture(params=["directory", "group"])
def place(request, world):
    if request.param == "directory":
        return world.enforce_directory(ALLOW), "User Administrator"
    return world.enforce_group(rules=ALLOW), "member"


@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        (Fault.lost_reply(), "current"),
        (Fault.commit_then_fail(), "lagging"),
        (Fault.lost_reply(), "forbidden"),
    ],
    ids=["current", "lagging", "forbidden"],
)
def test_each_post_is_made_once_and_audited_once(world, place, fault, requests):
    world.tenant.switches.graph_request_list = requests
    rows = one_row_for_each_post(world, *place)
    world.on_writes(fault)
    world.play(HOUR)
    assert len(world.tenant.writes) == len(rows)
    audited = sorted((entry.principal, entry.result) for entry in world.audit())
    assert audited == sorted((row.cells["Principal"], "accepted") for row in rows.values())
    for step, row in rows.items():
        assert row.says[0] == "ok", step
        assert bool(row.live) == (row.cells.get("State") != "absent"), step


def test_a_post_that_never_arrived_is_sent_again_only_after_a_wait(world, place):
    row = world.declare(Scope=place[0], Role=place[1])
    world.on_writes(Fault.no_connection())
    world.step()
    world.tenant.fault = None
    world.play(HOUR)
    [request] = row.requests
    assert request.made >= START + HOUR / 4
    assert [entry.result for entry in world.audit()].count("accepted") == 1


def test_the_audit_entry_s_id_ends_the_justification(world, place):
    row = world.declare(Scope=place[0], Role=place[1], Justification="On call", TicketNumber="7")
    world.settle()
    [request], [entry] = row.requests, world.audit()
    assert (request.justification, request.ticket_number) == (f"On call [{entry.id}]", "7")


def test_the_same_grant_by_somebody_else_is_not_taken_for_ours():
    world = World()
    row = world.declare(Scope=world.enforce_directory(ALLOW), Role="User Administrator")
    world.on_writes(Fault.no_connection())
    world.step()
    world.tenant.fault = None
    world.tenant.grant(*row.key)
    world.play(HOUR)
    assert "accepted" not in [entry.result for entry in world.audit()]
    assert (row.says[0], len(row.history)) == ("ok", 1)


def test_a_renewal_with_no_answer_and_a_gap_after_it_does_not_end_the_approval():
    world = World(graph_gap_after_write=75 * MINUTE / 60)
    group = world.enforce_group()
    world.settle()
    row = world.declare(Scope=group, Role="member", Type="active", Duration="30d")
    world.raise_and_release()
    world.tenant.grant("eligible", group, "member", world.user, end=START + 300 * DAY)
    world.on_writes(Fault.commit_then_fail())
    world.play(50 * DAY)
    assert (row.says[0], world.holds) == ("ok", [])
    assert world.writes.count("AdminExtend") == 2
