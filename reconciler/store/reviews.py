"""The `Reviews` table. `review` writes it, engineers cannot, and the service only reads it.

A day is a partition, so the tick reads only what is new.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from reconciler.core.tables.reviews import Review
from reconciler.store import codec
from reconciler.store.backend import Entity, Span, Tables
from reconciler.store.damage import DamageLog
from reconciler.store.edited import Edited
from reconciler.store.names import REVIEWS

_IF_DAMAGED = (
    "It may have been a confirmation, so nothing is removed as unreviewed. "
    "Delete it, and review again whatever is due."
)


class StoredReviews(NamedTuple):
    """The decisions of some days, the oldest first, and how many more cannot be read."""

    reviews: list[Review]
    unreadable: int


class Reviews:
    """Adds decisions, and reads them by day."""

    def __init__(self, tables: Tables, damage: DamageLog) -> None:
        self._tables, self._damage = tables, damage

    def add(self, reviews: Iterable[Review]) -> None:
        self._tables.put_many(REVIEWS, map(_row, reviews))

    def check_writable(self) -> None:
        """Raise StorageError unless decisions may be stored."""
        Edited(self._tables).check_writable(REVIEWS, "unused")

    def between(self, first_day: date | None, last_day: date | None = None) -> StoredReviews:
        """The decisions of these days. Days are in UTC, and both are included."""
        found = [self._read(row) for row in self._scan(first_day, last_day)]
        return StoredReviews([review for review in found if review], found.count(None))

    def after(self, moment: datetime) -> list[Review]:
        """The readable decisions since that moment. Earlier ones are not fetched."""
        at = moment.astimezone(UTC)
        later = Span("RowKey", f"{at:%H:%M:%S}", "24")
        rows = [
            *self._tables.scan(REVIEWS, at.date().isoformat(), where=[later]),
            *self._scan(at.date() + timedelta(days=1), None),
        ]
        return [review for review in map(self._read, rows) if review and review.at > moment]

    def etags_since(self, first_day: date) -> list[str]:
        """What changes whenever a decision of that day or a later one is written or deleted."""
        return [f"{row.row} {row.etag}" for row in self._scan(first_day, None)]

    def _scan(self, first_day: date | None, last_day: date | None) -> Iterator[Entity]:
        days = ((first_day or date.min).isoformat(), (last_day or date.max).isoformat())
        return self._tables.scan(REVIEWS, between=days)

    def _read(self, row: Entity) -> Review | None:
        with suppress(codec.NewerFormat):
            return self._damage.decode(REVIEWS, row, Review, _IF_DAMAGED)
        return None


def _row(review: Review) -> Entity:
    at = review.at.astimezone(UTC)
    # These repeat parts of Data, for whoever reads the table in the portal.
    plain = {"Row": str(review.row), "Decision": review.decision, "By": review.by}
    values = {**plain, "At": at, **codec.to_columns(review)}
    return Entity(at.date().isoformat(), f"{at:%H:%M:%S.%f} {review.id}", values)
