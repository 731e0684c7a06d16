"""The waits that a command makes when Azure throttles a read. The service comes back instead."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from reconciler.cloud.pim_throttle import DOUBT_FOR, PimThrottle
from reconciler.core.errors import NO_LICENCE, Refusal
from reconciler.core.waits import growing

# The most that one read waits in all.
LONGEST = timedelta(minutes=2)
_SECOND = timedelta(seconds=1)
# So that many threads, or many short waits, print few lines.
_BETWEEN_NOTICES = timedelta(seconds=30)


class LongWaits:
    """Waits as Azure asks, within reason, and says so. Safe between threads."""

    def __init__(
        self,
        clock: Callable[[], datetime],
        sleep: Callable[[float], object],
        tell: Callable[[str], object],
        pim: PimThrottle,
    ) -> None:
        self._clock = clock
        self._sleep = sleep
        self._tell = tell
        self._pim = pim
        self._lock = threading.Lock()
        self._quiet_until = self._given_up_until = clock()

    def wait(
        self, refusal: Refusal, so_far: timedelta, since: datetime | None, *, for_pim: bool
    ) -> timedelta:
        """Wait before a read is tried again, and return for how long: zero if it should not be.

        `so_far` sums the read's earlier waits here, and `since` is when it began.
        """
        wait = growing(so_far, _SECOND, 30 * _SECOND)
        if refusal.retry_after is not None:
            wait = max(1, min(refusal.retry_after, 3600)) * _SECOND
        if refusal.code == NO_LICENCE:
            if not (for_pim and self._pim.is_in_doubt) or so_far >= DOUBT_FOR:
                return timedelta()
            notice = "Waiting a few seconds: PIM asks for a licence, as it also does to throttle."
        elif refusal.status != 429 or self._clock() < self._given_up_until:
            return timedelta()
        elif so_far + wait > LONGEST or (for_pim and since and self._has_queued_in_vain(since)):
            self._give_up(for_pim)
            return timedelta()
        else:
            notice = f"Waiting {wait.total_seconds():.0f} s: Azure asked for fewer calls."
        self._tell_now_and_then(notice)
        self._sleep(wait.total_seconds())
        return wait

    def _has_queued_in_vain(self, since: datetime) -> bool:
        """Whether the read's time has gone in PIM's queue, while PIM answered no other either."""
        return self._clock() - since > LONGEST and not self._pim.has_answered_within(LONGEST)

    def _give_up(self, for_pim: bool) -> None:
        """Keep the reads that are still to come from each waiting as long again."""
        self._given_up_until = self._clock() + LONGEST
        if for_pim and not self._pim.has_answered_within(LONGEST / 2):
            self._pim.pause(LONGEST)

    def _tell_now_and_then(self, notice: str) -> None:
        with self._lock:
            if self._clock() >= self._quiet_until:
                self._quiet_until = self._clock() + _BETWEEN_NOTICES
                self._tell(notice)
