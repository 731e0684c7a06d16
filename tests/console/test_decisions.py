"""Approvals and reviews in the console."""

import pytest

from reconciler.console.pages import reviews
from reconciler.sandbox import Fault
from tests.support.console import text_of
from tests.support.page_forms import error_beside, form_on, save, submit


def ask(world, editor="lead", **cells):
    """A row for Owner that waits for an approver, and the page of its hold."""
    cells = {"Scope": world.approved_sub, "Role": "Owner", "Justification": "Outages", **cells}
    row = world.declare_as(world.people[editor], "held", **cells)
    world.step()
    (hold,) = world.holds
    return row, f"/approvals/{hold.id}"


def decisions(world):
    return [(each.action, each.actor) for each in world.audit("command")]


def test_an_approval_that_is_sent_twice_is_given_once_in_the_approvers_name(world):
    row, address = ask(world, Until="2027-03-01")
    client = world.client("approver")
    page = client.get(address)
    for fact in ("Asked by the-lead@example.com", "Why Outages", "Access ends 2027-03-0"):
        assert fact in text_of(page)
    first, second = (submit(client, page, decision="approve") for _ in range(2))
    assert (first.status_code, second.location) == (303, first.location)
    world.settle()
    assert row.live
    assert decisions(world) == [("approve", "the-approver@example.com")]


def test_a_rejection_needs_a_reason_which_the_asker_reads(world):
    row, address = ask(world)
    client = world.client("approver")
    refused = submit(client, client.get(address), decision="reject")
    assert refused.status_code == 422
    assert "Say why" in error_beside(refused, "reason")
    assert submit(client, refused, decision="reject", reason="Use Contributor").status_code == 303
    world.settle()
    assert not row.live
    assert "Use Contributor" in world.client("lead").read(address)


@pytest.mark.parametrize("is_read_by_the_service", [False, True])
@pytest.mark.parametrize("cells", [{"Until": "2027-09-09"}, {"Justification": "2027-09-09"}])
def test_a_request_that_changed_is_not_approved_and_shows_how(world, cells, is_read_by_the_service):
    row, address = ask(world, Until="2027-03-01")
    client = world.client("approver")
    page = client.get(address)
    row.edit_as(world.people["lead"], **cells)
    if is_read_by_the_service:
        world.step()
    refused = submit(client, page, decision="approve")
    assert refused.status_code == 409
    assert "nothing was decided" in text_of(refused)
    assert "2027-09-" in text_of(refused)
    world.settle()
    assert not row.live
    assert decisions(world) == []


def test_a_rejection_that_comes_after_an_approval_says_so(world):
    _, address = ask(world)
    client = world.client("approver")
    page = client.get(address)
    submit(client, client.get(address), decision="approve")
    late = submit(client, page, decision="reject", reason="No")
    assert late.status_code == 409
    assert "It was approved meanwhile" in text_of(late)
    assert [action for action, _ in decisions(world)] == ["approve"]


@pytest.mark.parametrize("part", ["asked", "gains", "gains through a group"])
def test_an_approver_needs_a_second_person(world, part):
    colleague = world.tenant.add_user("colleague")
    world.tenant.add_member(world.groups["approver"], colleague)
    team = world.tenant.add_group("responders", [world.people["approver"]])
    cells = {
        "asked": {"editor": "approver"},
        "gains": {"Principal": world.people["approver"]},
        "gains through a group": {"Principal": team},
    }
    row, address = ask(world, **cells[part])
    own, other = world.client("approver"), world.client(colleague)
    assert "You cannot approve this" in own.read(address)
    assert 'value="approve"' not in own.get(address).text
    page = other.get(address)
    assert submit(own, page, decision="approve").status_code == 403
    world.settle()
    assert not row.live
    assert submit(other, page, decision="approve").status_code == 303
    world.settle()
    assert row.live


def test_an_edit_in_the_console_counts_as_the_visitors_own(world):
    world.tenant.add_member(world.groups["engineer"], world.people["approver"])
    client = world.client("approver")
    save(client, client.get("/rows/new"), Principal=world.user, Scope="payments", Role="Owner")
    world.step()
    assert "You cannot approve this" in client.read(f"/approvals/{world.holds[0].id}")


def test_an_edit_with_no_name_takes_two_approvers(world):
    colleague = world.tenant.add_user("colleague")
    world.tenant.add_member(world.groups["approver"], colleague)
    row = world.declare("held", Scope=world.approved_sub, Role="Owner")
    world.step()
    address, first = f"/approvals/{world.holds[0].id}", world.client("approver")
    for _ in range(2):
        page = world.client(colleague).get(address)
        submit(first, page, decision="approve")
    assert "You have approved this. It needs a second approver." in first.read(address)
    world.settle()
    assert not row.live
    assert len(decisions(world)) == 1
    submit(world.client(colleague), page, decision="approve")
    world.settle()
    assert row.live


def test_nothing_is_approved_while_rights_cannot_be_checked(world):
    _, address = ask(world)
    client = world.client("approver")
    page = client.get(address)
    world.on_reads(Fault.fail(503), "/v1.0/")
    assert submit(client, page, decision="approve").status_code == 503
    assert decisions(world) == []


def test_the_service_judges_an_approval_whose_second_person_could_not_be_checked(world):
    team = world.tenant.add_group("responders", [world.people["approver"]])
    row, address = ask(world, Principal=team)
    client = world.client("approver")
    world.on_reads(Fault.fail(503), f"{team}/transitiveMembers")
    page = client.get(address)
    assert "The service will judge whether your approval counts" in text_of(page)
    assert submit(client, page, decision="approve").status_code == 303
    world.settle()
    world.tenant.fault = None
    world.settle()
    assert not row.live


def test_withdrawing_an_approval_removes_the_access(world):
    row, address = ask(world, Role="User Access Administrator")
    client = world.client("approver")
    submit(client, client.get(address), decision="approve")
    world.settle()
    assert row.live
    assert "Administrator for web-oncall at payments" in client.read("/approvals/given")
    assert submit(client, client.get(address), f"{address}/withdraw").status_code == 303
    world.settle()
    assert not row.live
    assert "No approval of privileged access is in force" in client.read("/approvals/given")


@pytest.fixture
def due(world):
    """Two rows that are due for review, the earlier first."""
    rows = [
        world.declare("first", ReviewBy="2027-01-20"),
        world.declare("second", Role="Contributor", ReviewBy="2027-01-21"),
    ]
    world.settle()
    return rows


def choices(page, *chosen):
    names = [name for name in form_on(page) if name.startswith("row-")]
    return dict(zip(names, chosen, strict=True))


def test_a_review_that_is_sent_twice_keeps_and_drops_once(world, due):
    client = world.client("lead")
    page = client.get("/reviews")
    for _ in range(2):
        reply = submit(client, page, **choices(page, "keep", "drop"))
    assert "Recorded: 1 kept, 1 dropped." in client.read(reply.location)
    assert "Nothing is due" in client.read("/reviews")
    world.settle()
    assert [bool(row.live) for row in due] == [True, False]
    assert sorted(decisions(world)) == [(each, "the-lead@example.com") for each in ("drop", "keep")]


@pytest.mark.parametrize("is_read_by_the_service", [False, True])
def test_a_review_of_a_changed_row_is_refused_and_marks_it(world, due, is_read_by_the_service):
    client = world.client("lead")
    page = client.get("/reviews")
    due[0].edit(Justification="Something else")
    if is_read_by_the_service:
        world.step()
    refused = submit(client, page, reason="Checked", **choices(page, "keep", "drop"))
    assert refused.status_code == 409
    assert "changed meanwhile" in text_of(refused)
    assert "Something else" in text_of(refused)
    kept = {"reason": "Checked", **choices(page, "later", "drop")}
    assert form_on(refused).items() >= kept.items()
    assert decisions(world) == []


@pytest.mark.parametrize("edit", [{"Justification": "Something else"}, {"ReviewBy": "2027-01-25"}])
def test_a_page_that_showed_a_row_as_it_was_before_an_edit_does_not_confirm_it(world, due, edit):
    due[0].edit(**edit)
    client, (value,) = world.client("lead"), edit.values()
    page = client.get("/reviews")
    assert value not in text_of(page)
    world.step()
    refused = submit(client, page, **choices(page, "keep", "keep"))
    assert refused.status_code == 409
    assert value in text_of(refused)
    assert decisions(world) == []


def test_reviews_are_paged_and_decided_across_teams(world, due, monkeypatch):
    monkeypatch.setattr(reviews, "_PAGE_SIZE", 2)
    cells = {"Scope": world.rg, "Principal": world.user, "ReviewBy": "2027-01-19"}
    theirs = {("Assignments", "other", "theirs"): cells | {"Role": "AcrPull"}}
    world.write_as(world.people["engineer"], theirs)
    world.settle()
    client = world.client("operator")
    assert "2027-01-21" in client.read("/reviews", page=2)
    page = client.get("/reviews")
    assert "Page 1 of 2" in text_of(page)
    assert "2027-01-21" not in text_of(page)
    reply = submit(client, page, **choices(page, "keep", "keep"))
    left = client.read(reply.location)
    assert "2 kept" in left
    assert ["2027-01-19" in left, "2027-01-20" in left, "2027-01-21" in left] == [
        False,
        False,
        True,
    ]


def test_a_row_that_is_edited_just_after_it_was_kept_is_due_again(world, due):
    client = world.client("lead")
    page = client.get("/reviews")
    submit(client, page, **choices(page, "keep", "keep"))
    assert "Nothing is due" in client.read("/reviews")
    due[0].edit(ReviewBy="2027-01-25")
    world.step()
    assert "2027-01-25" in client.read("/reviews")


def test_nobody_confirms_their_own_access(world):
    world.declare("own", Principal=world.people["lead"], ReviewBy="2027-01-20")
    world.settle()
    client = world.client("lead")
    page = client.get("/reviews")
    assert "Somebody else has to confirm this" in text_of(page)
    assert submit(client, page, **choices(page, "keep")).status_code == 422
    assert decisions(world) == []


def test_another_teams_editor_neither_sees_nor_decides_a_review(world, due):
    page, other = world.client("lead").get("/reviews"), world.client("other_lead")
    assert "Nothing is due" in other.read("/reviews")
    assert submit(other, page, **choices(page, "drop", "drop")).status_code == 409
    assert decisions(world) == []


def test_what_is_filled_in_as_a_drop_comes_first_and_not_below_the_fold(world):
    gone = world.tenant.add_user("on-leave")
    world.declare("a", ReviewBy="2027-01-10")
    world.declare("z", Principal=gone, ReviewBy="2027-01-20")
    world.settle()
    world.tenant.directory[gone].enabled = False
    page = world.client("lead").read("/reviews")
    assert page.index("Suggested: drop") < page.index("Suggested: keep")
