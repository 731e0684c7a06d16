"""Pacing against ARM's documented buckets, on a clock that sleeping moves."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from reconciler.cloud.throttle import Throttle
from reconciler.sandbox import Fault
from tests.support.held_calls import Held

ONE, OTHER = "/subscriptions/one/x", "/subscriptions/other/x"


class Time:
    seconds = 0.0

    def now(self):
        return datetime.fromtimestamp(1_800_000_000 + self.seconds, UTC)

    def sleep(self, seconds):
        self.seconds += seconds


@pytest.fixture
def time():
    return Time()


@pytest.fixture
def throttle(time):
    return Throttle(time.now, time.sleep)


@pytest.mark.parametrize(
    ("method", "burst", "refill"), [("GET", 250, 25), ("PUT", 200, 10), ("DELETE", 200, 10)]
)
def test_calls_stay_just_under_the_documented_rate(time, throttle, method, burst, refill):
    for sent in range(1, 2001):
        assert throttle.admit(method, ONE) == 0
        assert sent <= burst + refill * time.seconds
    assert time.seconds < 1.1 * (2000 - burst) / refill


def test_a_long_pause_holds_only_that_subscription_and_kind(time, throttle):
    throttle.observe("PUT", ONE, 429, {"Retry-After": "30"})
    assert throttle.admit("PATCH", ONE.upper()) == 30
    for method, url in (("GET", ONE), ("PUT", OTHER), ("PUT", f"/providers/x?scope={ONE}")):
        assert throttle.admit(method, url) == 0
    assert time.seconds == 0
    time.sleep(29)
    assert throttle.admit("PUT", ONE) == 0
    assert time.seconds == 30


def test_arms_own_count_slows_us_before_it_refuses(time, throttle):
    throttle.observe("GET", ONE, 200, {"x-ms-ratelimit-remaining-subscription-reads": "3"})
    throttle.admit("GET", ONE)
    assert time.seconds > 0


def test_threads_each_get_their_own_turn(time):
    waits = []
    throttle = Throttle(time.now, waits.append)
    with ThreadPoolExecutor(30) as pool:
        list(pool.map(lambda _: throttle.admit("GET", ONE), range(300)))
    assert sorted(waits) == pytest.approx([turn / 24 for turn in range(1, 61)])


@pytest.mark.parametrize(("was_throttled", "most"), [(False, 16), (True, 4)])
def test_pim_gets_only_so_many_calls_at_once(tenant, arm, sub, was_throttled, most):
    if was_throttled:
        faults = iter([Fault.throttle(0)])
        tenant.fault = lambda request: next(faults, None)
        arm.listing(sub)
    held = Held(tenant)
    with ThreadPoolExecutor(24) as pool:
        listings = [pool.submit(arm.listing, sub) for _ in range(24)]
        is_capped = held.settles_at(most)
        held.go.set()
    assert is_capped
    assert all(listing.result() for listing in listings)


def test_policy_reads_that_hang_leave_room_for_the_lists(tenant, arm, sub):
    held = Held(tenant)
    with ThreadPoolExecutor(25) as pool:
        for _ in range(24):
            pool.submit(arm.policy, sub, tenant.role_id("Reader"))
        is_capped = held.settles_at(12)
        pool.submit(arm.listing, sub)
        has_room = held.settles_at(13)
        held.go.set()
    assert (is_capped, has_room) == (True, True)
