"""Reading the latest decisions."""

from datetime import UTC, datetime, timedelta

from reconciler.core.ids import RowId
from reconciler.core.tables.reviews import Review
from reconciler.store import Store
from reconciler.store.backend.memory import in_memory


def test_the_decisions_after_a_moment_are_found_across_midnight():
    moment = datetime(2027, 1, 4, 23, 57, 0, 500, UTC)
    store = Store(in_memory(lambda: moment), lambda: moment)
    store.set_up()
    row = RowId("Assignments", "web", "reader")
    store.reviews.add(
        Review(str(seconds), "keep", row, "Ann", "id", moment + timedelta(seconds=seconds))
        for seconds in (-86_399, -1, 0, 0.1, 179, 181)
    )
    assert [each.id for each in store.reviews.after(moment)] == ["0.1", "179", "181"]
