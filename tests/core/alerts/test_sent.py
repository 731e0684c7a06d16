import msgspec
import pytest

from reconciler.core.alerts.issues import issue_of_write
from reconciler.core.alerts.sent import SentAlerts, lasting_issues, with_writes
from reconciler.core.reasons import Reason, explained
from tests.support.alert_examples import DAY, HOUR, MINUTE, NOW, Teller, entry, row, view, write

FINE, LOCKED = view(entry(Reason.IN_SYNC)), view(entry(Reason.LOCKED))
IN_FLIGHT = view(entry(Reason.IN_FLIGHT))


@pytest.fixture
def teller():
    return Teller()


def test_a_problem_is_sent_once_and_once_when_it_clears_and_then_forgotten(teller):
    assert teller.see(LOCKED, 100 * DAY) == ["new locked"]
    assert teller.see(LOCKED) == []
    assert teller.see(FINE, DAY) == ["cleared locked"]
    assert teller.memory == SentAlerts()
    assert teller.see(LOCKED) == ["new locked"]


def test_reminders_come_ahead_of_the_deadline_at_shared_times_and_at_the_lapse(teller):
    failing = view(entry(Reason.LOCKED, NOW + 30 * DAY))
    assert teller.see(failing, 30 * DAY - MINUTE) == ["new locked", *["reminder locked"] * 3]
    assert teller.see(view(entry(Reason.LOCKED, live=False)), 30 * DAY) == ["overdue locked"]
    assert [f"{at:%d %H:%M}" for at, _ in teller.alerts] == [
        *("05 09:30", "21 08:00", "01 08:00", "04 04:00", "04 09:30")
    ]


def test_no_reminder_comes_right_after_the_first_card(teller):
    assert teller.see(view(entry(Reason.LOCKED, NOW + 15 * DAY)), 11 * DAY) == ["new locked"]


def test_reminders_that_an_outage_held_up_are_one(teller):
    failing = view(entry(Reason.LOCKED, NOW + 30 * DAY))
    teller.see(failing)
    teller.see(failing, 28 * DAY, teams_is_up=False)
    assert teller.see(failing) == ["reminder locked"]


def test_what_clears_before_it_was_sent_is_never_sent(teller):
    teller.see(LOCKED, HOUR, teams_is_up=False)
    assert teller.see(FINE) == []
    assert teller.memory == SentAlerts()


def test_what_comes_back_before_its_clearing_was_sent_never_cleared(teller):
    teller.see(LOCKED)
    for _ in range(2):
        teller.see(FINE, HOUR, teams_is_up=False)
    assert teller.see(LOCKED) == []


def test_waiting_is_sent_only_when_it_lasts_whatever_it_is_called_meanwhile(teller):
    assert teller.see(IN_FLIGHT, 29 * MINUTE) + teller.see(FINE) == []
    assert teller.see(IN_FLIGHT, 20 * MINUTE) == []
    assert not lasting_issues(teller.memory, teller.now)
    assert teller.see(view(entry(Reason.WAITING)), 10 * MINUTE) == ["new waiting"]
    assert lasting_issues(teller.memory, teller.now)


def test_the_wait_starts_afresh_after_a_long_hold(teller):
    teller.see(view(entry(Reason.PRIVILEGED)), DAY)
    assert teller.see(IN_FLIGHT, 10 * MINUTE) == []
    assert teller.see(FINE) == ["cleared privileged"]


@pytest.mark.parametrize(("between", "sent"), [(23 * HOUR, []), (DAY, ["new too-many-removals"])])
def test_a_problem_that_comes_back_after_a_day_of_another_is_news_again(teller, between, sent):
    held = view(entry(Reason.TOO_MANY_REMOVALS))
    teller.see(held, HOUR)
    teller.see(LOCKED, between)
    assert teller.see(held) == sent


def test_kinds_of_waiting_that_take_turns_for_days_are_each_sent_once(teller):
    turns = [view(entry(Reason.THROTTLED)), view(entry(Reason.UNAVAILABLE))] * 72
    sent = [alert for seen in turns for alert in teller.see(seen, 30 * MINUTE)]
    assert sorted(sent) == ["new throttled", "new unavailable"]


def test_a_failure_that_is_tried_again_and_again_is_not_repeated(teller):
    failed = view(entry(Reason.NOT_APPLIED))
    sent = [a for _ in range(20) for seen in (IN_FLIGHT, failed) for a in teller.see(seen, HOUR)]
    assert sent == ["new in-flight", "new not-applied"]


@pytest.mark.parametrize(
    ("before", "after", "again"),
    [
        (row(Reason.BAD_ROW), row(Reason.BAD_ROW, "2"), True),
        (entry(Reason.PRIVILEGED, hold="a"), entry(Reason.PRIVILEGED, hold="b"), True),
        (entry(Reason.MASS_REMOVAL, hold="a"), entry(Reason.MASS_REMOVAL, hold="b"), False),
        (entry(Reason.LOCKED), entry(Reason.LOCKED, channel="web"), True),
        (entry(Reason.LOCKED), entry(Reason.LOCKED, contact="a@example.com"), False),
    ],
)
def test_a_problem_is_sent_again_only_where_the_old_card_no_longer_serves(
    teller, before, after, again
):
    teller.see(view(before))
    assert bool(teller.see(view(after))) is again


def test_nothing_clears_while_the_shard_cannot_be_read(teller):
    teller.see(LOCKED)
    assert teller.see(view(trouble=explained(Reason.NO_PERMISSION))) == ["new no-permission"]
    assert teller.see(LOCKED) == ["cleared no-permission"]


def test_an_until_that_comes_has_not_cleared_but_one_that_is_moved_has(teller):
    ending = view(entry(Reason.IN_SYNC, until=NOW + 20 * DAY))
    assert teller.see(ending, 10 * DAY) == ["new until-near"]
    assert teller.see(view(entry(Reason.IN_SYNC, until=NOW + 99 * DAY))) == ["cleared until-near"]
    teller.see(ending, 10 * DAY)
    assert teller.see(view(entry(Reason.UNTIL_PASSED, live=False))) == ["new until-passed"]
    assert teller.see(view()) == []


@pytest.mark.parametrize("seen_for", [20 * DAY - MINUTE / 2, 20 * DAY])
def test_a_lapse_is_sent_once_whether_the_pass_or_the_clock_finds_it_first(teller, seen_for):
    sent = teller.see(view(entry(Reason.IN_SYNC, NOW + 20 * DAY, enforced=False)), seen_for)
    sent += teller.see(view(), DAY)
    assert sent[-2:] == ["reminder lapsing", "overdue lapsing"]
    assert teller.memory == SentAlerts()


def test_a_later_releases_topic_cannot_be_read_back():
    stored = b'{"known": {"a": {"topic": "of-tomorrow", "since": "2027-01-05T09:30:00Z"}}}'
    with pytest.raises(msgspec.ValidationError, match="of-tomorrow"):
        msgspec.json.decode(stored, type=SentAlerts)
    assert msgspec.json.decode(stored.replace(b"of-tomorrow", b""), type=SentAlerts).known


def test_a_write_is_sent_once_however_often_it_is_reported_and_is_not_kept_for_ever(teller):
    issue = issue_of_write(write(privileged=True))
    sent = []
    for _ in range(2):
        teller.memory = with_writes(teller.memory, {issue.id: issue})
        sent += teller.see(FINE, 20 * DAY)
    assert sent + teller.see(FINE) == ["new privileged-change"]
    assert teller.memory == SentAlerts()
