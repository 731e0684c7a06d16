"""`plan` lists grants while it reads the tables, and shows what it would have without that."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from reconciler.operations.plan import preview
from reconciler.sandbox import Fault
from reconciler.service.reconcile.read_ahead import reading_ahead
from reconciler.service.runtime import in_threads
from tests.support.held_calls import Held
from tests.support.world import MINUTE, World

HANGS_AFTER = 60


@pytest.fixture
def world():
    world = World()
    world.declare()
    world.settle()
    world.tenant.clear_log()
    return world


def with_threads(world):
    runtime = world.stage.command_runtime()
    runtime.side_by_side = in_threads
    return runtime


def plan_after_the_lists(world, meanwhile=lambda: None):
    """A plan whose tables can be read only when the shard's five lists have been answered."""
    runtime, listed = with_threads(world), Event()
    provider = runtime.azure.provider(world.sub)
    listing, tick_state = provider.listing, runtime.store.snapshots.tick_state

    def list_and_tell(scope):
        try:
            return listing(scope)
        finally:
            listed.set()

    def wait_and_read():
        assert listed.wait(HANGS_AFTER)
        meanwhile()
        return tick_state()

    provider.listing, runtime.store.snapshots.tick_state = list_and_tell, wait_and_read
    return preview(runtime)


def test_the_lists_are_read_before_the_tables_and_only_once(world):
    world.declare("new", Role="Contributor")
    (verdict,) = plan_after_the_lists(world).changes
    assert verdict.change.action == "create"
    assert sum(call.collection == "roleeligibilityschedules" for call in world.tenant.calls) == 1


def test_a_listing_from_before_a_pass_is_not_held_against_its_ledger(world):
    row = world.declare("new", Role="Contributor")

    def grant_it():
        world.clock.advance(MINUTE)
        world.settle()
        assert row.live

    assert plan_after_the_lists(world, grant_it).changes == []


def test_an_early_list_that_fails_is_reported_as_any_other(world):
    world.tenant.fault = lambda request: Fault.fail(403) if request.is_pim else None
    early, usual = plan_after_the_lists(world), preview(world.stage.command_runtime())
    assert early.failed
    assert early.results == usual.results


def test_a_plan_of_one_scope_lists_no_other(world):
    other = world.add_subscription()
    world.settle()
    world.tenant.clear_log()
    preview(with_threads(world), other)
    assert not any(world.sub in call.url for call in world.tenant.calls)


def test_a_shard_in_trouble_and_the_directory_wait_for_their_turn(world):
    other = world.add_subscription()
    world.enforce_directory()
    world.tenant.fault = lambda call: Fault.fail(403) if call.path.startswith(other) else None
    world.settle()
    assert len(world.store.shards.all()) == 3
    with reading_ahead(with_threads(world)) as early:
        assert list(early) == [world.sub]


@pytest.mark.parametrize(("was_throttled", "most"), [(False, 24), (True, 4)])
def test_a_plan_has_only_so_many_calls_to_pim_at_once(world, was_throttled, most):
    for number in range(8):
        world.declare(f"more-{number}", Scope=world.add_subscription(f"more-{number}"))
    world.settle()
    runtime = with_threads(world)
    if was_throttled:
        faults = iter([Fault.throttle(0)])
        world.tenant.fault = lambda request: next(faults, None) if request.is_pim else None
        runtime.azure.provider(world.sub).listing(world.sub)
    held = Held(world.tenant)
    with ThreadPoolExecutor(1) as pool:
        plan = pool.submit(preview, runtime)
        is_capped = held.settles_at(most)
        held.go.set()
    assert is_capped
    assert not plan.result().failed
