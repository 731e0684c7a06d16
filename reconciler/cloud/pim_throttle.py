"""Keeps one process's calls to PIM few. PIM throttles by identity, at a limit that is unpublished.

When it does, it may say that the tenant has no licence. Only an earlier answer tells the two apart.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from reconciler.cloud.deadline import seconds_left
from reconciler.cloud.errors import AzureError, NotSent
from reconciler.core.errors import NO_LICENCE, PIM_THROTTLED

# For the service, whose instances all share one identity.
MOST_AT_ONCE = 16
# For a plan, which is one process that only reads while somebody waits.
MOST_FOR_A_PLAN = 24
# After a refusal: as many at once as another client has found safe, and two a second.
MOST_WHEN_SLOW = 4
SLOW_INTERVAL = timedelta(seconds=0.5)
SLOW_FOR = timedelta(minutes=1)
# Where PIM has never answered, its first call for a licence is doubted for this long.
DOUBT_FOR = timedelta(seconds=8)
# Reads of policies get only this share, so that a renewal never waits for those that hang.
_POLICY_SHARE = 0.75
_QUEUE_SECONDS = 60
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

_PIM_PATH = re.compile(
    r"/providers/Microsoft\.Authorization/role(?:(Management)|(?:Eligibility|Assignment)Schedule)",
    re.IGNORECASE,
)


def is_pim(url: str) -> bool:
    """Whether PIM answers at this URL: it is about schedules or policies."""
    return bool(_PIM_PATH.search(url.partition("?")[0]))


@dataclass(eq=False)
class _PimCall:
    reads_policy: bool


class PimThrottle:
    """Caps the calls in flight, and slows them after a refusal. Safe between threads."""

    def __init__(self, clock: Callable[[], datetime], sleep: Callable[[float], object]) -> None:
        self._clock = clock
        self._sleep = sleep
        self._changed = threading.Condition()
        self._most = MOST_AT_ONCE
        self._waiting: list[_PimCall] = []
        self._in_flight: list[_PimCall] = []
        self._slow_until = self._next_at = self._paused_until = _LONG_AGO
        self._answered_at: datetime | None = None
        # Whether PIM has ever answered in this tenant, to this process or to another.
        self.has_answered = False
        self._is_thought_unlicensed = False
        self._doubted_until: datetime | None = None

    @property
    def is_unlicensed(self) -> bool:
        """Whether the tenant is taken to have no licence. Any answer from PIM ends that."""
        return self._is_thought_unlicensed and not self.has_answered

    @property
    def is_in_doubt(self) -> bool:
        """Whether PIM has only just begun to ask for a licence, and may yet answer."""
        return self._clock() < (self._doubted_until or _LONG_AGO)

    def take_for_unlicensed(self) -> None:
        self._is_thought_unlicensed = True

    def has_answered_within(self, span: timedelta) -> bool:
        """Whether PIM has answered this process so recently."""
        return self._answered_at is not None and self._clock() - self._answered_at < span

    def widen_for_a_plan(self) -> None:
        """Allow more calls at once from now on, except after a refusal."""
        self._most = MOST_FOR_A_PLAN

    def pause(self, span: timedelta) -> None:
        """Send nothing for this long."""
        self._paused_until = self._clock() + span

    @contextmanager
    def turn(self, method: str, url: str) -> Iterator[None]:
        """Wait until the call may be sent, and count it as in flight during the block."""
        found = _PIM_PATH.search(url)
        call = _PimCall(reads_policy=method == "GET" and bool(found and found[1]))
        wait = self._enter(call)
        try:
            if wait > 0:
                self._sleep(wait)
            yield
        finally:
            with self._changed:
                self._in_flight.remove(call)
                self._changed.notify_all()

    def note_answer(self) -> None:
        self.has_answered, self._answered_at = True, self._clock()

    def note_refusal(self, error: AzureError) -> None:
        """Slow down if the error may be throttling. Raises it as such if it only says otherwise."""
        now = self._clock()
        if error.status == 429:
            self._slow_until = now + SLOW_FOR
        elif error.code != NO_LICENCE or self.is_unlicensed:
            return
        elif not self.has_answered:
            self._doubted_until = self._doubted_until or now + DOUBT_FOR
            self._slow_until = max(self._slow_until, self._doubted_until)
        else:
            self._slow_until = now + SLOW_FOR
            detail = (
                f"PIM said {NO_LICENCE}. It has answered before, so it is probably throttling; "
                "if this lasts, check the licence."
            )
            raise AzureError(429, PIM_THROTTLED, detail, error.retry_after)

    def _enter(self, call: _PimCall) -> float:
        """Queue for a place in flight, and return the seconds to wait there before sending."""
        longest = seconds_left() or _QUEUE_SECONDS
        with self._changed:
            self._waiting.append(call)
            try:
                has_place = self._changed.wait_for(lambda: self._next() is call, longest)
            finally:
                self._waiting.remove(call)
                self._changed.notify_all()
            now = self._clock()
            if (pause := (self._paused_until - now).total_seconds()) > 0:
                detail = "PIM keeps refusing calls, so this one was not sent."
                raise NotSent(429, "TooManyRequests", detail, pause)
            if not has_place:
                seconds_left()  # Raises if it was the caller's own deadline that passed.
                detail = "Too many calls are waiting for PIM, so this one was not sent."
                raise NotSent(429, "TooManyRequests", detail)
            self._in_flight.append(call)
            if now >= self._slow_until:
                return 0
            send_at = max(now, self._next_at)
            self._next_at = send_at + SLOW_INTERVAL
            return (send_at - now).total_seconds()

    def _next(self) -> _PimCall | None:
        """The call that has waited longest of those for which there is room."""
        most = MOST_WHEN_SLOW if self._clock() < self._slow_until else self._most
        if len(self._in_flight) >= most:
            return None
        policies = sum(call.reads_policy for call in self._in_flight)
        if policies < most * _POLICY_SHARE:
            return self._waiting[0]
        return next((call for call in self._waiting if not call.reads_policy), None)
