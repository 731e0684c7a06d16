"""What the console keeps in memory between pages."""

from msgspec import structs

from reconciler.core.reasons import Reason, Status
from reconciler.operations.browse.cache import AccessCache
from tests.support.world import World


def test_a_shard_that_stays_in_trouble_does_not_have_everything_sorted_again():
    world = World()
    world.declare("due", ReviewBy="2027-01-20")
    world.settle()
    records = world.store.records
    healthy = records.view(world.sub)

    def store(view):
        records.save_view(view, "*")

    store(structs.replace(healthy, trouble=Status(Reason.STOPPED, "It cannot be read.")))
    cache = AccessCache(world.stage.command_runtime())
    grants, reviews = cache.current().grants, cache.reviews()
    assert grants
    assert [each.id.row for each in reviews] == ["due"]
    assert cache.current().grants is grants
    assert cache.reviews() is reviews

    store(structs.replace(healthy, entries=()))
    assert not any(view.trouble for view in cache.current().views)
    assert cache.reviews() == []


def test_the_views_for_a_page_of_reviews_follow_the_passes():
    world = World()
    world.declare("due", ReviewBy="2027-01-20")
    world.declare("other", Role="Contributor", ReviewBy="2027-01-21")
    world.settle()
    cache = AccessCache(world.stage.command_runtime())

    def shown():
        cache.current()
        (row,) = (each.id for each in cache.reviews() if each.id.row == "due")
        (view,) = (each for each in cache.views_reviewing({row}) if each.shard)
        assert view.statuses == world.store.records.view(world.sub).statuses
        return [each.id.row for each in cache.reviews()], [e.review.due.day for e in view.entries]

    assert shown() == (["due", "other"], [20])
    world.declare("due", ReviewBy="2027-01-25")
    world.settle()
    assert shown() == (["other", "due"], [25])
