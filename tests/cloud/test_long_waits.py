"""How long a command's read waits for PIM."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.cloud.long_waits import LongWaits
from reconciler.cloud.pim_throttle import PimThrottle
from reconciler.core.errors import Refusal
from reconciler.sandbox import SimClock


@pytest.mark.parametrize(("has_answered_others", "seconds"), [(True, 5), (False, 0)])
def test_a_long_queue_ends_a_read_only_if_it_does_not_move(has_answered_others, seconds):
    clock, slept = SimClock(datetime(2027, 1, 4, 9, tzinfo=UTC)), []
    pim = PimThrottle(clock, slept.append)
    waits, since = LongWaits(clock, slept.append, lambda _: None, pim), clock()
    clock.advance(timedelta(minutes=5))
    if has_answered_others:
        pim.note_answer()
    refusal = Refusal(429, "TooManyRequests", retry_after=5)
    wait = waits.wait(refusal, timedelta(), since, for_pim=True)
    assert wait.total_seconds() == sum(slept) == seconds
