"""A place in the audit trail, which is read the latest first, and one instant's entries by id."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

_ROUND_TIMES = [timedelta(**{unit: 1}) for unit in ("days", "hours", "minutes", "seconds")]
_LONGEST_TEXT = 200
_EPOCH = datetime.combine(date(1970, 1, 1), time.min)


class Bookmark(NamedTuple):
    """Where reading goes on: at this time with the ids from `id` on, if given, and then earlier."""

    # In UTC, without a time zone.
    at: datetime
    id: str = ""

    @classmethod
    def between(cls, read: "Bookmark", unread: "Bookmark") -> "Bookmark":
        """A place between two entries that says as little of them as it can.

        It goes into links, for people who may see neither.
        """
        if read.at == unread.at:
            starts = (unread.id[: length + 1] for length in range(len(unread.id)))
            return cls(read.at, next((each for each in starts if each > read.id), unread.id))
        rounded = (read.at - (read.at - _EPOCH) % step for step in _ROUND_TIMES)
        return cls(next((each for each in rounded if each > unread.at), read.at))

    @classmethod
    def from_text(cls, text: str) -> "Bookmark":
        """The reverse of `text`. Raises ValueError for anything else."""
        moment, _, id_ = text.partition("_")
        at = datetime.fromisoformat(moment)
        if at.tzinfo or at < _EPOCH or len(text) > _LONGEST_TEXT or not id_.isprintable():
            raise ValueError("it is no place in the history")
        return cls(at, id_)

    @property
    def text(self) -> str:
        return f"{self.at.isoformat()}_{self.id}" if self.id else self.at.isoformat()

    @property
    def order(self) -> tuple[timedelta, str]:
        """The key that sorts entries as they are read."""
        return _EPOCH - self.at, self.id
