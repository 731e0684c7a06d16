"""Compares the issues with what has been sent, to find the alerts that are due.

An issue is sent when it is new, as its deadline nears, and when it clears. Nothing is queued: an
issue that clears while Teams is down is never sent, and however long the outage lasts, no more
alerts wait than there are issues.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.alerts.endings import Ending
from reconciler.core.alerts.issues import Issue
from reconciler.core.alerts.timing import ahead_of
from reconciler.core.alerts.topics import LAPSING, REJECTED, TOPICS, UNTIL_NEAR, check_known
from reconciler.core.clocks import is_future
from reconciler.core.ids import fingerprint

Phase = Literal["new", "reminder", "overdue", "cleared", "changed"]
# The phases of an issue that is gone. It has only "changed" if that is not good news.
CLOSING: tuple[Phase, ...] = ("cleared", "changed")
WRITES_KEPT_FOR = timedelta(days=30)
_VERSIONS_KEPT = 8
# A problem that comes back is news again, once another has stood in its place for this long.
_FORGOTTEN_AFTER = timedelta(days=1)
# A pass may find a grant gone a moment before the clock says that it has ended.
_SLACK = timedelta(minutes=1)


class TrackedIssue(Struct, frozen=True, omit_defaults=True):
    """One issue, from when it was first seen until the card that clears it has been sent."""

    # Its topic, which is empty once it has cleared, and since when that has been so.
    topic: str
    since: datetime
    # When the access ends. Kept, because a grant that has lapsed no longer says when it did.
    ends: datetime | None = None
    # Each version that was sent, so that a problem which goes to and fro is not repeated.
    told: tuple[str, ...] = ()
    # The issue as it was last sent, for the card that clears it.
    last_told: Issue | None = None
    # Reminders up to this time have been sent or skipped.
    reminded: datetime | None = None

    def __post_init__(self) -> None:
        if self.topic:
            check_known(self.topic)


class SentAlerts(Struct, frozen=True, omit_defaults=True):
    """The stored record of one shard's issues, and of what has been sent about each."""

    # By issue id.
    known: dict[str, TrackedIssue] = {}
    # The issues of notable writes, which no View holds. They are kept for a while, so that a write
    # which is reported twice is sent once.
    news: dict[str, Issue] = {}


class Alert(NamedTuple):
    """An issue that is due to be sent."""

    shard: str
    phase: Phase
    issue: Issue
    since: datetime


class Comparison(NamedTuple):
    """The alerts that are due, and the record to store before they are sent."""

    sent: SentAlerts
    alerts: list[Alert]
    # The first moment at which time alone will call for another alert.
    look_again: datetime | None


def compare_with_sent(
    shard: str,
    issues: Sequence[Issue],
    sent: SentAlerts,
    now: datetime,
    ending_of: Callable[[Issue], Ending] | None,
) -> Comparison:
    """The alerts that are due for a shard, given its issues now and what has been sent.

    `ending_of` says what became of an issue that is gone. With None, no issue clears.
    """
    sent = _as_of(sent, now)
    writes = {
        id_: issue
        for id_, issue in sent.news.items()
        if now < (issue.starts or now) + WRITES_KEPT_FOR
    }
    known: dict[str, TrackedIssue] = {}
    alerts: list[Alert] = []
    moments: list[datetime] = []

    for issue in (*issues, *writes.values()):
        if issue.starts and now < issue.starts:
            moments.append(issue.starts)
            continue
        tracked = _track(sent.known.get(issue.id), issue, now)
        known[issue.id] = tracked
        issue = replace(issue, deadline=issue.deadline or tracked.ends)
        due_at = _first_due(tracked)
        moments += (due_at, *_reminder_times(issue))
        if now >= due_at and (phase := _due_phase(tracked, issue, now)):
            alerts.append(Alert(shard, phase, issue, due_at))

    # The issues that were sent, and are gone now.
    for id_, tracked in sent.known.items():
        last_sent = tracked.last_told
        if id_ in known or not last_sent or not TOPICS[last_sent.topic].clears:
            continue
        if ending_of is None:
            known[id_] = tracked
        elif phase := _closing_phase(tracked, last_sent, now):
            if tracked.topic:
                tracked = replace(tracked, topic="", since=now)
            known[id_] = tracked
            if now < (settled_at := tracked.since + TOPICS[last_sent.topic].settles_in):
                moments.append(settled_at)
                continue
            message, is_good = ending_of(last_sent) if phase == "cleared" else Ending(LAPSING.cure)
            phase = phase if is_good else "changed"
            alerts.append(Alert(shard, phase, replace(last_sent, message=message), tracked.since))

    look_again = min((moment for moment in moments if moment > now), default=None)
    return Comparison(SentAlerts(known=known, news=writes), alerts, look_again)


def before_clearing(sent: SentAlerts, alerts: Iterable[Alert]) -> SentAlerts:
    """The record to store before a card that clears these alerts is posted.

    The card may arrive though Teams never says so. An issue that comes back must then count as new.
    """
    ids = (alert.issue.id for alert in alerts)
    reset = {id_: replace(sent.known[id_], told=()) for id_ in ids}
    return replace(sent, known=sent.known | reset)


def after_sending(sent: SentAlerts, alerts: Iterable[Alert], now: datetime) -> SentAlerts:
    """The record to store once Teams has accepted these alerts. Closed issues are dropped."""
    known = dict(sent.known)
    for alert in alerts:
        issue = alert.issue
        tracked = known.pop(issue.id)
        if not tracked.topic:
            continue
        version = _version(issue)
        earlier = [other for other in tracked.told if other != version]
        if issue.topic == REJECTED.code:
            # Once its row has changed, the same hold is news again.
            earlier = []
        # A reminder right after a card would only be noise.
        time_left = max((issue.deadline or now) - now, timedelta())
        known[issue.id] = replace(
            tracked,
            told=(*earlier, version)[-_VERSIONS_KEPT:],
            last_told=_to_remember(issue),
            reminded=now + time_left / 4,
        )
    return replace(sent, known=known)


def _to_remember(issue: Issue) -> Issue:
    """The issue, less all that the card that clears it has no use for."""
    without_words = replace(issue, message="", notes=(), starts=None, detail="")
    return replace(without_words, contact="", approvers=(), principal=None)


def lasting_issues(sent: SentAlerts, now: datetime) -> set[str]:
    """The ids of the open issues that have lasted long enough for an alert."""
    return {
        id_ for id_, tracked in sent.known.items() if tracked.topic and now >= _first_due(tracked)
    }


def with_writes(sent: SentAlerts, writes: Mapping[str, Issue]) -> SentAlerts:
    """The record with the issues of these writes added. Those that it has already stay as is."""
    return replace(sent, news={**writes, **sent.news})


def _as_of(sent: SentAlerts, now: datetime) -> SentAlerts:
    """The record with all that a fast clock has dated in the future dated now."""
    known, news = dict(sent.known), dict(sent.news)
    for id_, tracked in sent.known.items():
        if is_future(tracked.since, now):
            known[id_] = replace(known[id_], since=now)
        # Reminders are skipped ahead of time, but never beyond the deadline.
        deadline = tracked.last_told.deadline if tracked.last_told else None
        if is_future(tracked.reminded, max(deadline or now, now)):
            known[id_] = replace(known[id_], reminded=now)
    for id_, issue in sent.news.items():
        if is_future(issue.starts, now):
            news[id_] = replace(issue, starts=now)
    return replace(sent, known=known, news=news)


def _first_due(tracked: TrackedIssue) -> datetime:
    return tracked.since + TOPICS[tracked.topic].delay


def _track(old: TrackedIssue | None, issue: Issue, now: datetime) -> TrackedIssue:
    """The tracked issue, brought up to date with how the issue stands now."""
    topic = TOPICS[issue.topic]
    access_ends = topic.deadline == "access-ends"
    ends = issue.deadline if access_ends else None
    if old is None:
        return TrackedIssue(topic=issue.topic, since=now, ends=ends)
    if access_ends and not ends and _has_ended(old, now):
        ends = old.ends
    # One kind of waiting after another is one long wait.
    still_waiting = old.topic and topic.delay and TOPICS[old.topic].delay
    since = old.since if old.topic == issue.topic or still_waiting else now
    is_another = old.topic not in ("", issue.topic)
    # Kinds of waiting take turns for as long as the wait lasts, and stay told.
    if is_another and not topic.delay and now >= old.since + _FORGOTTEN_AFTER:
        old = replace(old, told=tuple(each for each in old.told if each != _version(issue)))
    if old.last_told and issue.hold:
        # A hold gets another id when a change joins it, and is approved under that.
        old = replace(old, last_told=replace(old.last_told, hold=issue.hold))
    return replace(old, topic=issue.topic, since=since, ends=ends)


def _has_ended(tracked: TrackedIssue, now: datetime) -> bool:
    return tracked.ends is not None and tracked.ends <= now + _SLACK


def _due_phase(tracked: TrackedIssue, issue: Issue, now: datetime) -> Phase | None:
    """The phase of the alert that an open issue is due, if any."""
    if tracked.reminded is None or _version(issue) not in tracked.told:
        return "new"
    due = [moment for moment in _reminder_times(issue) if tracked.reminded < moment <= now]
    if not due:
        return None
    return "overdue" if issue.deadline in due else "reminder"


def _closing_phase(tracked: TrackedIssue, last_sent: Issue, now: datetime) -> Phase | None:
    """The phase of the last alert for an issue that is gone, if it gets one.

    A warning that access will end has not "cleared" if it is gone because the access did end.
    """
    was_warning = last_sent.topic in (LAPSING.code, UNTIL_NEAR.code)
    if not (was_warning and tracked.ends and _has_ended(tracked, now)):
        return "cleared"
    end_was_sent = (tracked.reminded or now) >= tracked.ends
    return "overdue" if last_sent.topic == LAPSING.code and not end_was_sent else None


def _reminder_times(issue: Issue) -> list[datetime]:
    if not issue.deadline:
        return []
    return [ahead_of(issue.deadline, lead) for lead in TOPICS[issue.topic].reminders]


def _version(issue: Issue) -> str:
    """A fingerprint of the parts of an issue whose change calls for a new card."""
    return fingerprint(issue.topic, issue.detail, issue.channel)[:10]
