"""What people are told, and when, as the cards that the simulated Teams received show it."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from reconciler.operations.approve import holds, release
from reconciler.operations.pause import pause, resume
from reconciler.sandbox import Fault
from reconciler.service.alerts import run_notify
from reconciler.store import names
from reconciler.store.queue import Work
from tests.support.alerting import DAY, HOUR, MINUTE, AlertingEstate


@pytest.fixture
def estate():
    return AlertingEstate()


def refuse_writes(estate, status=400, code="RoleAssignmentLimitExceeded"):
    estate.tenant.fault = lambda request: Fault.fail(status, code) if request.is_write else None


def test_grants_and_renewals_are_told_only_in_the_digest(estate):
    estate.declare()
    estate.declare("later", Role="Contributor", Start="2028-01-01")
    estate.play(49 * DAY)
    cards = estate.cards(digests=True)
    assert [card.title for card in cards] == ["Weekly digest: all is well"] * 7
    assert {post.time.strftime("%a %H:%M") for post in estate.tenant.teams.posts} == {"Mon 08:00"}
    assert "0 renewed, 1 created" in cards[0].text
    assert "1 waiting for Start" in cards[0].text
    assert (
        sum("Renewed: eligible Reader for web-oncall at Production" in c.text for c in cards) == 1
    )


def test_expiring_grants_and_a_stray_are_told_once_though_the_webhook_fails_once(estate):
    estate.rules(Mode="observe")
    for role in ("Reader", "Contributor", "Storage Blob Data Reader"):
        estate.declare(role, Role=role)
        estate.exists(12 * DAY, role)
    estate.exists(200 * DAY, principal=estate.group)
    estate.tenant.teams.set_state("default", "down")
    estate.step()
    assert not estate.cards()
    assert "HTTP 503" in estate.health()["default"].problem
    estate.tenant.teams.set_state("default", "up")
    for _ in range(20):
        estate.clock.advance(14 * MINUTE)
        estate.step()
    assert sorted(estate.titles()) == [
        "Access is about to lapse (3)",
        "Access that no row declares",
        "Azure differs in an observed scope (3)",
    ]
    assert estate.health()["default"][1:3] == ("", 0)
    estate.play(7 * DAY)
    [digest] = estate.cards(digests=True)
    assert "Access is about to lapse: 3" in digest.text
    assert "Access that no row declares: 1" in digest.text
    assert digest.text.count("2027-01-17 09:30 UTC: eligible") == 3


def test_a_write_that_is_slow_to_show_is_told_only_after_a_deadline(estate):
    estate.declare()
    estate.tenant.switches.lag = timedelta(minutes=50)
    estate.step(29)
    assert estate.stage.status("Assignments", "team", "grant").reason == "in-flight"
    assert not estate.cards()
    estate.step(3)
    assert estate.titles() == ["A write does not show in Azure yet"]
    estate.play(HOUR)
    assert estate.titles() == ["Cleared: A write does not show in Azure yet"]
    assert len(estate.tenant.writes) == 1


def test_a_failing_renewal_is_told_once_then_as_the_end_nears_then_when_it_clears(estate):
    estate.declare(Contact="web-oncall@example.com")
    estate.rules(RenewAfter="10d")
    estate.exists(25 * DAY)
    refuse_writes(estate)
    estate.play(25 * DAY + HOUR)
    title, cards = "A scope has no room for more assignments", estate.cards()
    assert [c.title for c in cards] == [title, *[f"Reminder: {title}"] * 3, f"Time is up: {title}"]
    assert "eligible Reader for web-oncall at Production" in cards[0].lines
    assert "Access ends 2027-01-30 09:30 UTC, in 23 days" in cards[0].text
    assert "Contact: <at>web-oncall@example.com</at>" in cards[0].lines
    assert "Access ended 2027-01-30 09:30 UTC" in cards[-1].text
    assert not estate.untold()
    estate.tenant.fault = None
    estate.play(DAY)
    [cleared] = estate.cards()
    assert cleared.title == f"Cleared: {title}"
    assert "Now: Granted with" in cleared.text


def test_a_grant_in_an_observed_scope_is_told_of_until_it_lapses_and_never_as_cleared(estate):
    estate.rules(Mode="observe")
    estate.exists(30 * DAY)
    estate.play(32 * DAY)
    title = "Access is about to lapse"
    assert [card.title for card in estate.cards() if card.code == "lapsing"] == [
        *(title, f"Reminder: {title}", f"Reminder: {title}", f"Time is up: {title}")
    ]


def test_until_and_review_by_are_told_as_they_near(estate):
    estate.declare(Until="2027-02-01")
    estate.declare("reviewed", Role="Contributor", ReviewBy="2027-02-10")
    estate.play(40 * DAY)
    assert estate.titles() == [
        "Access ends soon, as planned",
        "A review is due",
        "Reminder: Access ends soon, as planned",
        "Access has ended, as planned",
        "Time is up: A review is due",
    ]
    estate.declare("reviewed", Role="Contributor", ReviewBy="2028-02-10")
    estate.delete()
    estate.play(HOUR)
    assert estate.titles() == ["Cleared: A review is due"]


def test_a_removal_is_announced_and_told_again_before_it_is_made(estate):
    estate.declare()
    estate.play(HOUR)
    estate.delete()
    estate.play(2 * DAY)
    title, cards = "Access will be removed", estate.cards()
    assert [card.title for card in cards] == [title, f"Reminder: {title}", f"Cleared: {title}"]
    assert "It is gone from Azure" in cards[-1].text
    assert not estate.tenant.find("eligible", estate.sub, "Reader", estate.user)


def test_a_hold_gives_the_command_that_releases_it_and_the_change_is_told_when_made(estate):
    estate.declare(Role="Owner", Contact="platform@example.com")
    estate.step()
    [(hold, _)] = holds(estate.laptop())
    [card] = estate.cards()
    assert f"pim-reconciler approve {hold.id}" in card.text
    release(estate.laptop(), hold)
    estate.play(60 * DAY)
    made, cleared = estate.cards()
    assert (made.code, cleared.title) == ("privileged-change", f"Cleared: {card.title}")
    assert "Approved by" in made.text
    assert "<at>platform@example.com</at>" in made.text
    assert len(estate.tenant.writes) == 2, "its renewal is routine"
    estate.exists(100 * DAY, "Owner", estate.group)
    estate.declare(Role="Owner", State="absent")
    estate.play(HOUR)
    assert ["Removed." in c.text for c in estate.cards() if c.code == made.code] == [True]


def test_a_revocation_is_told_whether_it_is_held_or_undone(estate):
    estate.declare()
    estate.declare("group", Principal=estate.group)
    estate.play(HOUR)
    for principal in (estate.user, estate.group):
        estate.tenant.revoke("eligible", estate.sub, "Reader", principal)
    estate.play(HOUR)
    cards = {card.code: card.text for card in estate.cards()}
    assert cards.keys() == {"revoked", "restored"}
    assert "for web-oncall" in cards["revoked"]
    assert "for Operators" in cards["restored"]


def test_an_invalid_row_is_told_again_only_when_it_is_wrong_in_another_way(estate):
    estate.declare(Until="soon", Contact="web-oncall@example.com")
    estate.play(2 * DAY)
    [card] = estate.cards()
    assert 'Until is "soon"' in card.text
    assert "<at>web-oncall@example.com</at>" in card.text
    estate.declare(Until="later")
    estate.step()
    assert estate.titles() == ["A row cannot be read"]
    estate.declare()
    estate.play(HOUR)
    assert estate.titles() == ["Cleared: A row cannot be read"]


def test_an_unreadable_shard_is_one_matter_and_clears_nothing_in_it(estate):
    estate.declare()
    estate.exists(200 * DAY, principal=estate.group)
    estate.play(HOUR)
    assert estate.titles() == ["Access that no row declares"]
    estate.tenant.take_rights(estate.mg)
    estate.play(2 * HOUR)
    [card] = estate.cards()
    assert card.lines[:2] == ["The service lacks permission", "Everything in Production"]
    assert not estate.untold()
    estate.tenant.give_rights(estate.mg)
    estate.play(2 * HOUR)
    assert estate.titles() == ["Cleared: The service lacks permission"]


def test_a_brief_outage_of_azure_is_not_told(estate):
    estate.declare()
    estate.play(HOUR)
    estate.tenant.fault = lambda request: Fault.fail(503) if request.service == "arm" else None
    estate.clock.advance(15 * MINUTE)
    estate.step()
    assert estate.stage.status("Assignments", "team", "grant").reason == "unavailable"
    estate.tenant.fault = None
    estate.play(HOUR)
    assert not estate.cards()


def test_a_deleted_subscription_is_told_once(estate):
    estate.declare()
    estate.declare("held", Role="Owner")
    estate.play(HOUR)
    estate.cards()
    estate.tenant.cancel_subscription(estate.sub)
    estate.play(3 * DAY)
    assert estate.titles() == ["A scope is gone"]


def test_an_unreadable_table_is_told(estate):
    estate.step()
    estate.stage.backend.tables.drop("Policies")
    estate.play(HOUR)
    [card] = estate.cards()
    assert (card.code, "Policies cannot be read" in card.text) == ("table-unreadable", True)


def test_a_pattern_across_shards_is_one_card(estate):
    for number in range(3):
        estate.tenant.add_subscription(f"team-{number}", estate.mg)
    estate.rules(Scope=estate.mg)
    estate.declare(Scope="/subscriptions/*", Role="Owner")
    estate.declare("nobody", Scope="/subscriptions/*", Principal="nobody@example.com")
    estate.play(2 * HOUR)
    assert estate.titles() == [
        "A privileged change needs approval (4)",
        "A row names an unknown principal",
    ]
    assert not estate.untold()


def test_shards_that_fail_in_the_course_of_a_sweep_are_one_card(estate):
    for number in range(4):
        estate.rules(f"sub-{number}", Scope=estate.tenant.add_subscription(str(number), estate.mg))
        estate.step(3)
    estate.step(15)
    assert {card.code for card in estate.cards()} == {"rules-edited"}
    estate.tenant.take_rights(estate.mg)
    estate.tenant.drain_events()
    estate.step(40)
    assert estate.titles() == ["The service lacks permission (5)"]


@pytest.mark.no_cover
def test_five_thousand_rows_that_fail_for_one_cause_are_one_card(estate):
    estate.tenant.logging = False
    people = [estate.tenant.add_user(f"member-{number}") for number in range(100)]
    for number in range(50):
        scope = estate.tenant.add_subscription(f"team-{number}", estate.mg)
        for index, person in enumerate(people):
            estate.declare(f"{number}-{index}", Scope=scope, Principal=person, Role="Raeder")
    estate.stage.tick()
    queues = estate.stage.backend.queues
    # The passes take some minutes, and notify runs between them.
    for _ in range(20):
        queues.receive(names.QUEUE, 2 * MINUTE)
    estate.stage.work()
    estate.stage.notify()
    estate.step(3)
    [card] = estate.cards()
    assert (card.title, card.unlisted) == ("A row names an unknown role (5,000)", 4_990)
    assert not estate.tenant.teams.dropped
    assert estate.health()["default"].waiting == 0


def test_a_trickle_of_one_cause_makes_a_card_every_quarter_of_an_hour(estate):
    for number in range(16):
        estate.declare(str(number), Until="soon")
        estate.step()
    assert estate.titles() == ["A row cannot be read", "A row cannot be read (15)"]


def test_a_pause_that_is_left_on_is_told(estate):
    estate.step()
    pause(estate.laptop())
    estate.play(55 * MINUTE)
    assert not estate.cards()
    estate.play(DAY)
    assert estate.titles() == ["The service is still paused"]
    resume(estate.laptop())
    estate.step()
    assert estate.titles() == ["Cleared: The service is still paused"]


def test_a_poison_message_is_told_and_clears_with_the_shards_next_pass(estate):
    estate.step()
    queues = estate.stage.backend.queues
    estate.stage.store.queue.send(Work(estate.sub, estate.clock()))
    message = queues.receive(names.QUEUE, MINUTE)
    queues.delete(names.QUEUE, message)
    for text in (message.text, "not a message"):
        queues.send(names.POISON_QUEUE, text)
    estate.step()
    [card] = estate.cards()
    assert (card.title, estate.sub in card.text) == ("A pass keeps crashing (2)", True)
    assert run_notify.poisoned(estate.laptop()).keys() == {"", estate.sub}
    estate.play(HOUR)
    assert estate.titles() == ["Cleared: A pass keeps crashing"]
    assert run_notify.poisoned(estate.laptop()).keys() == {""}


def test_a_pass_dated_in_the_future_clears_no_poison_message(estate):
    estate.step()
    store, queues = estate.stage.store, estate.stage.backend.queues
    store.shards.put(replace(store.shards.get(estate.sub), started=estate.clock() + 365 * DAY))
    store.queue.send(Work(estate.sub, estate.clock()))
    queues.send(names.POISON_QUEUE, queues.receive(names.QUEUE, MINUTE).text)
    estate.stage.notify()
    assert run_notify.poisoned(estate.laptop()).keys() == {estate.sub}


def test_a_timer_that_has_stopped_is_told(estate):
    estate.step()
    for _ in range(8):
        estate.clock.advance(5 * MINUTE)
        estate.stage.notify()
    assert estate.titles() == ["The tables are not being read"]


def test_the_check_for_untold_rows_can_fail(estate):
    estate.declare(Until="soon")
    estate.declare("elsewhere", Scope=estate.mg, Until="soon")
    estate.declare("held", Role="Owner")
    estate.play(HOUR)
    assert not estate.untold()
    estate.declare()
    estate.play(HOUR)
    estate.tenant.teams.set_state("default", "down")
    estate.declare(Until="soon")
    estate.declare("held-too", Role="Owner", Principal=estate.group)
    estate.play(HOUR)
    assert estate.untold() == {
        ("Assignments", "team", "grant"): "bad-row",
        ("Assignments", "team", "held-too"): "privileged",
    }
