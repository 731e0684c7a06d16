"""Each card's first button, followed as somebody who got the card."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from reconciler.notify import card_text
from tests.support.console import ORIGIN

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def world(world):
    """The service has read the console's address too."""
    world.stage.restart()
    return world


def link_on(world, code):
    """The address of the first button on the latest card with this code."""
    cards = [each for each in world.tenant.teams.cards() if f" - {code} - " in card_text(each)]
    url = cards[-1]["actions"][0]["url"]
    assert url.startswith(f"{ORIGIN}/")
    return url.removeprefix(ORIGIN)


def test_one_hold_opens_its_decision_and_several_open_the_list(world):
    world.declare_as(world.people["lead"], "a", Scope=world.approved_sub, Role="Owner")
    world.play(HOUR)
    (hold,) = world.holds
    assert link_on(world, "privileged") == f"/approvals/{hold.id}"
    assert "Approve" in world.client("approver").read(link_on(world, "privileged"))

    for name in ("member", "auditor"):
        world.declare(name, Role="Owner", Principal=world.people[name])
    world.play(HOUR)
    assert link_on(world, "privileged") == "/approvals"


def rows_disagree(world):
    grant = world.declare(Type="rbac", Role="Owner", Until=f"{world.clock() + 9 * DAY:%Y-%m-%d}")
    world.raise_and_release()
    grant.edit(Until="2030-01-01")
    world.declare("second", Type="rbac", Role="Owner")


def made_by_hand_and_denied(world):
    world.rules.edit(Privileged="deny")
    world.step()
    world.stray("rbac", role="Owner")
    world.declare(Type="rbac", Role="Owner")


@pytest.mark.parametrize(
    ("arrange", "cure"),
    [(rows_disagree, "Make its rows agree"), (made_by_hand_and_denied, "set State to absent")],
)
def test_a_privileged_grant_that_nobody_can_approve_opens_what_to_do(world, arrange, cure):
    arrange(world)
    world.play(HOUR)
    assert not world.holds
    assert cure in world.client("security").read(link_on(world, "privileged"))


def test_the_form_of_a_row_that_nobody_can_approve_says_what_to_do(world):
    made_by_hand_and_denied(world)
    world.play(HOUR)
    row = {"table": "Assignments", "partition": "team", "row": "grant"}
    assert "cannot be approved" in world.client("lead").read("/rows/edit", **row)


@pytest.mark.parametrize("name", ["typo", "a&b=c d+é%41"])
def test_a_wrong_row_opens_in_its_form_until_it_is_cleared(world, name):
    row = world.declare(name, Role="Raeder")
    world.play(HOUR)
    address = link_on(world, "unknown-role")
    assert urlsplit(address).path == "/rows/edit"
    assert 'value="Raeder"' in world.client("lead").get(address).text
    row.edit(Role="Reader")
    world.play(HOUR)
    assert link_on(world, "unknown-role") == "/"


def test_a_row_whose_keys_fit_no_address_opens_the_first_page(world):
    world.declare("語" * 250, Role="Raeder")
    world.play(HOUR)
    assert link_on(world, "unknown-role") == "/"


def test_several_wrong_rows_open_the_list_of_them(world):
    world.declare("first", Role="Raeder")
    world.declare("second", Role="Onwer")
    world.declare("other", Principal="nobody@example.com")
    world.play(HOUR)
    page = world.client("lead").read(link_on(world, "unknown-role"))
    assert ("Raeder" in page, "Onwer" in page, "nobody@" in page) == (True, True, False)


def test_a_review_opens_that_teams_review(world):
    world.declare(Role="Monitoring Reader", ReviewBy=f"{world.clock() + 10 * DAY:%Y-%m-%d}")
    world.play(HOUR)
    assert link_on(world, "review-due") == "/reviews?partition=team"
    assert "Monitoring Reader" in world.client("lead").read(link_on(world, "review-due"))


def test_what_has_happened_opens_in_the_history(world):
    world.play(HOUR)
    world.delegation.edit(Editors="group:member group")
    world.declare(Role="Owner")
    world.step()
    world.approve(*world.holds)
    world.play(HOUR)
    auditor = world.client("auditor")
    for code, shown in (("rules-edited", "member group"), ("privileged-change", "Owner")):
        assert urlsplit(link_on(world, code)).path == "/history"
        assert shown in auditor.read(link_on(world, code))


def test_a_grant_that_will_lapse_opens_its_scope(world):
    world.approved_rules.edit(Mode="observe")
    key = "eligible", world.approved_sub, "Monitoring Reader", world.user
    world.tenant.grant(*key, made=world.clock() - 80 * DAY, end=world.clock() + 10 * DAY)
    world.play(HOUR)
    assert urlsplit(link_on(world, "lapsing")).path == "/scope"
    assert "Monitoring Reader" in world.client("engineer").read(link_on(world, "lapsing"))


def test_the_digest_opens_the_first_page(world):
    world.play(8 * DAY, 2 * DAY)
    assert link_on(world, "digest") == "/"


@pytest.mark.parametrize("setting", ["", "https://console.example/path", "javascript:alert(1)"])
def test_without_a_right_address_a_card_comes_with_only_the_portal(world, setting):
    world.stage.environment["RECONCILER_CONSOLE_URL"] = setting
    world.stage.restart()
    world.declare(Role="Owner")
    world.play(HOUR)
    (card,) = (each for each in world.tenant.teams.cards() if " - privileged - " in card_text(each))
    assert [each["title"] for each in card["actions"]] == ["Open in the Azure portal"]
    assert "Release it with pim-reconciler approve" in card_text(card)


def test_a_card_that_links_to_the_console_sends_nobody_to_a_terminal(world):
    world.play(HOUR)
    world.approved_rules.edit(ReviewEvery="20d")
    for number in range(12):
        person = world.tenant.add_user(f"person-{number}")
        world.declare(f"owner-{number}", Role="Owner", Principal=person)
        world.declare(f"due-{number}", Scope=world.approved_sub, Principal=person)
    world.play(8 * DAY, 2 * DAY)
    cards = "\n".join(map(card_text, world.tenant.teams.cards()))
    for code in ("privileged", "access-review", "rules-edited", "digest"):
        assert f" - {code} - " in cards
    assert "And 2 more. The console lists them all." in cards
    assert [line for line in cards.splitlines() if "pim-reconciler " in line] == []
