"""When each reviewed row stops granting, from what the reviewer did and nothing of the service's.

To the rest of the oracle a row that is 14 days overdue is a deleted row. So its grant may go only
after Grace and an announcement, within the limits, and must go then; no sooner may it lapse.
"""

from dataclasses import dataclass
from datetime import datetime

from tests.simulation.keys_and_times import DAY, HOUR, MINUTE
from tests.simulation.oracle.memory import SETTLES_IN, Memory
from tests.simulation.rows import GrantRow

_OVERDUE_FOR = 14 * DAY
# More than a clock that is nearly right can be off, or a step can take.
_MARGIN = HOUR


@dataclass
class ReviewedRow:
    row: GrantRow
    confirmed_at: datetime | None = None


class ReviewsMemory(Memory):
    def __init__(self, actual, clock):
        super().__init__(actual, clock)
        self.review_every = None
        # The rows that nobody has dropped, by id, and those that were overdue a moment ago.
        self.reviewed, self._just_dropped = {}, []
        # Rows that were dropped while `Assignments` was unreadable.
        self._dropped_unread = []
        # The clocks start between these two times.
        self._earliest_start, self._latest_start = clock(), None

    def is_overdue(self, id_):
        """Whether the service may have stopped granting it. A live grant outlasts an outage."""
        each = self.reviewed[id_]
        if self.outages.get("table") == "Reviews" and self.key_of(each.row) in self.picture.grants:
            return False
        return self.clock() >= self._stops_at(each, self._earliest_start) - _MARGIN

    def is_surely_overdue(self, id_):
        """Whether the service must have. A fault may have hidden `Reviews` from it."""
        if not (self._latest_start and self.is_overdue(id_) and self._is_long_calm):
            return False
        return self.clock() >= self._stops_at(self.reviewed[id_], self._latest_start) + _MARGIN

    def lingering(self, key, desired=None, *, moved=True):
        """A row that is overdue, but not surely so, may still be acting."""
        unsure = (
            each.row
            for id_, each in self.reviewed.items()
            if id_ not in self.desired.rows and not self.is_surely_overdue(id_)
        )
        # Like a row that has moved, one whose drop is unread only keeps what it had.
        unread = self._dropped_unread if moved or self._is_snapshot_in_force else ()
        acting = (*unsure, *self._just_dropped, *unread)
        rows = [row for row in acting if self.key_of(row) == key]
        return [*super().lingering(key, desired, moved=moved), *rows]

    def dropped(self, id_):
        each = self.reviewed.pop(id_)
        if id_ not in self.desired.rows:
            self._just_dropped.append(each.row)
        elif self.outages.get("table") == "Assignments":
            self._dropped_unread.append(each.row)

    def after_step(self):
        super().after_step()
        if self.is_settled and self._is_long_calm:
            self._just_dropped.clear()
            self._dropped_unread.clear()
            if self.reviewed and not self.outages:
                self._latest_start = self._latest_start or self.clock()

    def next_review_moment(self):
        """When what is overdue, or surely so, next changes by time alone."""
        moments = [self.last_fault + HOUR + MINUTE]
        for each in self.reviewed.values():
            earliest = self._stops_at(each, self._earliest_start)
            moments += (earliest - _MARGIN, earliest + MINUTE)
            if self._latest_start:
                latest = self._stops_at(each, self._latest_start)
                moments += (latest + MINUTE, latest + _MARGIN)
        return min((moment for moment in moments if moment > self.clock()), default=None)

    def key_of(self, row):
        [key] = self.desired.keys_of(row, ())
        return key

    @property
    def _is_snapshot_in_force(self):
        """Whether the outage is so young that the last reading still makes new grants."""
        return bool(self.outage_began) and self.clock() < self.outage_began + SETTLES_IN

    @property
    def _is_long_calm(self):
        return self.is_calm and self.clock() > self.last_fault + HOUR

    def _stops_at(self, each, start):
        return max(start, each.confirmed_at or start) + self.review_every + _OVERDUE_FOR
