"""What the pages that only read say, and to whom."""

import re
from html import unescape

import pytest

from reconciler.sandbox import Fault
from reconciler.store.backend import StorageError
from tests.console.routes import furnished
from tests.support.console import text_of
from tests.support.world import HOUR


@pytest.fixture(scope="module")
def full():
    """With grants in the directory and in a group, and rows that name no scope."""
    world = furnished()
    rules = {"Privileged": "allow", "Approvers": "group:approver group"}
    directory = world.enforce_directory(rules)
    world.admins = world.enforce_group("admins", rules)
    world.declare("directory", Scope=directory, Role="Global Reader")
    world.declare("by-name", Scope="group:admins", Role="member")
    world.declare("of-admins", Principal="group:admins", Role="AcrPull", Type="active")
    world.declare("no-group", Scope="group:nobody", Role="member")
    world.declare("pattern", Scope="/subscriptions/*/resourceGroups/none-*")
    world.settle()
    return world


def test_entras_grants_are_shown_by_name(full):
    auditor = full.client("auditor")
    found = auditor.read("/access", only="privileged")
    assert "Global Reader Eligible privileged /directory" in found
    assert "Member Eligible privileged group:admins" in found
    person = auditor.read("/person", id="web-oncall@example.com")
    assert "Member at group:admins" in person
    assert "not read afresh" not in person
    for scope in (full.admins, "/groups"):
        assert "Member Eligible privileged group:admins" in auditor.read("/scope", id=scope)
        now = auditor.read("/scope/now", id=scope)
        assert "Member at group:admins" in now
        assert "could not be read" not in now


def test_a_membership_that_is_only_eligible_is_marked(full):
    auditor = full.client("auditor")
    person = auditor.read("/person", id=full.user)
    assert "Through admins (after activating that membership)" in person
    assert "Through Operators Access ends" in person
    assert "Members web-oncall (eligible member)" in auditor.read("/scope/now", id=full.sub)


def test_a_row_that_names_a_group_is_at_no_other_scope(full):
    for scope in ("/directory", full.approved_sub):
        assert "group:" not in full.client("approver").read("/scope/now", id=scope)


def test_a_new_row_that_names_a_group_is_at_that_group(world):
    scope = world.enforce_group("admins")
    world.declare("new", Scope="group:admins", Role="member")
    assert "team/new" in world.client("auditor").read("/scope/now", id=scope)


@pytest.mark.parametrize("person", ["auditor", "lead", "approver", "member"])
def test_every_link_leads_to_a_page_that_opens(full, person):
    client, links = full.client(person), set()
    for address in ("/", "/access", "/me", f"/person?id={full.user}"):
        page = client.get(address, follow_redirects=True).text
        links.update(map(unescape, re.findall(r'href="(/[^".][^"]*)"', page)))
    assert links
    replies = {link: client.get(link, follow_redirects=True).status_code for link in links}
    assert {link: status for link, status in replies.items() if status != 200} == {}


def test_people_see_only_what_they_look_after(full):
    def sees(person, text):
        client = full.client(person)
        return text in client.read("/access"), text in client.read("/person", id=full.user)

    assert sees("auditor", "production") == sees("lead", "production") == (True, True)
    assert sees("other_lead", "production") == sees("approver", "production") == (False, False)
    assert sees("approver", "payments") == (True, True)
    assert "Raeder" in full.client("lead").read("/")
    assert "Raeder" not in full.client("other_lead").read("/")
    own = full.client("member").read("/")
    assert "Reader at production/Web" in own
    assert "1 live grant," in own


def test_the_reviews_of_all_teams_are_those_that_are_due(world):
    world.declare("soon", Role="Monitoring Reader", ReviewBy="2027-01-20")
    world.declare("later", ReviewBy="2027-06-01")
    cells = {
        "Scope": world.rg,
        "Role": "AcrPull",
        "Principal": world.user,
        "ReviewBy": "2027-01-25",
    }
    world.write_as(world.people["engineer"], {("Assignments", "other", "theirs"): cells})
    world.settle()
    page = world.client("auditor").read("/reviews")
    assert "2027-01-20" in page
    assert "2027-01-25" in page
    assert "2027-06-01" not in page


def test_a_search_needs_every_word_and_every_filter(full):
    def found(**query):
        return int(
            re.search(r"(\d+) of \d+ grants", full.client("auditor").read("/access", **query))[1]
        )

    assert found(q="CONTRIBUTOR") == 2
    assert found(q="contributor operators") == 1
    assert found(q="contributor", only="undeclared") == 1
    assert found(q="contributor", type="active") == 0
    assert found(q="shop", partition="team", state="ok") == 1


def test_a_page_follows_the_next_pass_and_says_when_none_comes(world):
    auditor = world.client("auditor")
    assert "no grants yet" in auditor.read("/access")
    world.declare()
    world.settle()
    assert "web-oncall" in auditor.read("/access")
    world.clock.advance(2 * HOUR)
    for address in ("/", "/access", f"/scope?id={world.sub}"):
        assert "The service is not running" in auditor.read(address)


def test_an_outage_gets_a_page_that_says_so(world):
    def down(*_):
        raise StorageError("Storage did not answer.")

    world.tenant.fault = lambda request: Fault.fail(503) if request.service == "graph" else None
    reply = world.client("auditor").get("/access")
    assert reply.status_code == 503
    assert "Microsoft Graph cannot be reached" in text_of(reply)

    world.tenant.fault = lambda request: None
    world.around_storage(down)
    instance = world.new_instance()
    instance.runtime.backend = world.stage.runtime.backend
    reply = world.client("auditor", instance=instance).get("/access")
    assert reply.status_code == 503
    assert "Storage cannot be reached" in text_of(reply)
