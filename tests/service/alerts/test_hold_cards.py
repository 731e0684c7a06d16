"""Holds and privileged changes reach those who approve, and say what is being approved."""

import pytest

from reconciler.core.guards.holds import NO_EDITOR
from reconciler.core.text import iso
from reconciler.sandbox import Fault
from tests.support.card_checks import told
from tests.support.people import ApproversWorld
from tests.support.world import DAY, HOUR, START, World

APPROVERS = "Approvers: <at>ana</at>, <at>ben</at>, <at>cy</at>"
GRANTEE = "web-oncall@example.com"


def with_team_channel(world, channel="web"):
    world.stage.environment["RECONCILER_TEAMS_WEBHOOK_WEB"] = world.tenant.teams.url("web")
    world.stage.restart()
    world.rules.edit(Channel=channel)
    world.step()
    return world


@pytest.fixture
def world():
    return with_team_channel(ApproversWorld())


def cards(world, code):
    return [card for card in told(world.tenant) if card.code == code]


def on_both_channels(world, code):
    """The one card with this code, which the team and the default channel have both had."""
    default, team = sorted(cards(world, code))
    assert (default.channel, team.channel) == ("default", "web")
    assert default.lines[:-1] == team.lines[:-1]
    return default


def out_of_bounds(world, **cells):
    world.stage.put("Delegations", "", "team", Partition="team", Types="eligible")
    world.step()
    return world.owner(world.eve, **{"Role": "Reader", "Type": "rbac"} | cells)


def hand_made(world, **cells):
    world.stray("rbac", role="Owner")
    return world.owner(world.eve, Type="rbac", **cells)


def test_an_approver_is_told_that_eight_hours_means_for_ever(world):
    cells = {"Duration": "8h", "Justification": "eight hours", "TicketNumber": "INC-7"}
    world.owner(world.eve, Contact=GRANTEE, **cells)
    card = on_both_channels(world, "privileged")
    assert card.lines[1] == "eligible Owner for web-oncall at production"
    assert {
        "Access ends: never, as it is renewed every 8 hours",
        'Justification: "eight hours"',
        'Ticket: "INC-7"',
        "Last edited by: eve@example.com",
        APPROVERS,
    } <= set(card.lines)
    (post,) = (p for p in world.tenant.teams.posts if p.channel == "web")
    mentioned = [entity["mentioned"]["id"] for entity in post.card["msteams"]["entities"]]
    assert mentioned == [world.ana, world.ben, world.cy, GRANTEE]


@pytest.mark.parametrize(
    ("declare", "code"),
    [
        (out_of_bounds, "out-of-bounds"),
        (lambda world, **c: out_of_bounds(world, Scope="/subscriptions/*", **c), "out-of-bounds"),
        (hand_made, "privileged"),
        (lambda world, **c: hand_made(world, State="ignore", **c), "privileged"),
    ],
)
def test_a_held_row_that_has_no_grant_of_its_own_gets_the_same_card(world, declare, code):
    declare(world, Justification="for the audit", Contact="lead@example.com")
    world.settle()
    card = on_both_channels(world, code)
    assert {'Justification: "for the audit"', APPROVERS} <= set(card.lines)
    assert "Access ends: never" in card.text
    assert f"pim-reconciler approve {world.hold.id}" in card.text

    world.run_as(world.ana, "reject", world.hold.id, "--reason", "Too wide", "--yes")
    world.settle()
    card = on_both_channels(world, "rejected")
    assert "Too wide" in card.text and "<at>lead@example.com</at>" in card.text
    assert len(cards(world, code)) == 2


@pytest.mark.parametrize("is_first_named", [True, False])
def test_a_justification_is_shown_with_the_editor_of_its_own_row(world, is_first_named):
    if is_first_named:
        world.owner(world.eve, "first", Justification="on call")
    else:
        world.owner(None, "first", Justification="on call")
    world.owner(world.ana, "second", Justification="something else")
    (change,) = world.hold.changes
    assert change.context_lines[1:] == (
        'Justification: "on call"',
        f"Last edited by: {'eve@example.com' if is_first_named else NO_EDITOR}",
        "Other rows: Assignments team/second, last edited by ana@example.com",
    )


def test_many_rows_for_one_grant_leave_room_for_its_terms(world):
    for number in range(8):
        world.declare(f"copy-{number}", Role="Owner")
    world.step()
    lines = on_both_channels(world, "privileged").lines
    (others,) = (line for line in lines if line.startswith("Other rows:"))
    assert others.endswith("; and 2 more") and "Until: never" in lines


def test_other_terms_for_a_hand_made_grant_are_told_with_their_own_id(world):
    row = hand_made(world, Until=iso(START + 9 * DAY))
    row.edit_as(world.eve, Until="")
    world.settle()
    assert f"approve {world.hold.id}" in cards(world, "privileged")[-1].text


def test_the_end_of_what_is_live_is_told_apart_from_the_end_that_is_asked_for(world):
    world.stray(role="Owner")
    world.rules.edit(Privileged="allow")
    world.owner(world.eve)
    world.rules.edit(Privileged="approve")
    world.settle()
    lines = on_both_channels(world, "privileged").lines
    assert "in 99 days, unless this is approved" in lines[2]
    assert lines[3] == "If it is approved:" and lines[4].startswith("Access ends: never")


def test_a_hand_made_grant_is_held_to_be_kept_and_not_to_be_renewed(world):
    hand_made(world)
    assert [change.action for change in world.hold.changes] == ["keep"]
    assert "keep rbac Owner" in world.run_as(world.ana, "approve").stdout


def test_a_privileged_change_mentions_the_approvers_though_nothing_was_held(world):
    world.rules.edit(Privileged="allow")
    world.owner(world.eve)
    assert APPROVERS in on_both_channels(world, "privileged-change").lines


def test_a_privileged_change_is_told_while_graph_cannot_list_the_approvers(world):
    world.rules.edit(Privileged="allow")
    world.on_reads(Fault.fail(403), "transitiveMembers")
    world.owner(world.eve)
    assert "Approvers" not in on_both_channels(world, "privileged-change").text


def test_whoever_gets_the_access_is_never_the_only_one_mentioned():
    world = World()
    world.declare(Role="Owner", Contact=GRANTEE)
    world.raise_and_release()
    for code in ("privileged", "privileged-change"):
        assert f"Contact: {GRANTEE}" in cards(world, code)[0].lines
    assert not any(card["msteams"]["entities"] for card in world.tenant.teams.cards())


def test_a_dead_team_channel_does_not_keep_a_hold_from_the_approvers(world):
    world.tenant.teams.set_state("web", "dead")
    world.owner(world.eve)
    assert [card.channel for card in cards(world, "privileged")] == ["default"]


def test_a_team_that_uses_the_default_channel_is_told_once():
    world = with_team_channel(World(), "default")
    world.declare(Role="Owner")
    world.raise_and_release()
    assert len(cards(world, "privileged-change")) == 1
    assert [card.cleared for card in cards(world, "privileged")] == [False, True]


def test_a_hold_is_not_cleared_because_its_team_has_lost_its_channel(world):
    world.owner(world.eve)
    world.rules.edit(Channel="")
    world.play(HOUR)
    assert {card.title for card in cards(world, "privileged")} == {
        "A privileged change needs approval"
    }


def test_the_default_channel_hears_what_a_hold_turns_into(world):
    world.owner(world.eve)
    world.rules.edit(Privileged="deny")
    world.play(HOUR)
    assert on_both_channels(world, "denied")
    assert on_both_channels(world, "privileged")


def test_the_digest_counts_a_hold_once(world):
    world.owner(world.eve)
    world.play(8 * DAY)
    assert {card.title for card in cards(world, "digest")} == {"Weekly digest: 1 needs attention"}


def test_namesakes_are_each_mentioned_and_a_name_stays_text(world):
    for number in range(18):
        person = world.tenant.directory[world.tenant.add_user(f"deputy-{number}")]
        person.name = "[Zoë](https://example.com) </at>"
        person.groups.append(world.deputies)
    world.skip(2 * HOUR)
    world.owner(world.eve)
    card = world.tenant.teams.cards()[-1]
    texts = [entity["text"] for entity in card["msteams"]["entities"]]
    assert len(set(texts)) == 15 and "<at>-Zoë--https---example.com- --at-</at>" in texts
    assert "And 6 more approvers." in on_both_channels(world, "privileged").lines


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("absent", "Approving it removes this access."),
        ("ignore", "Approving it has the service leave this grant alone."),
    ],
)
def test_a_card_says_so_when_what_is_held_is_no_grant(world, state, words):
    world.stray("rbac", role="Reader")
    out_of_bounds(world, State=state)
    world.settle()
    told_of_it = [card for card in cards(world, "out-of-bounds") if card.channel == "default"]
    assert words in told_of_it[-1].lines
