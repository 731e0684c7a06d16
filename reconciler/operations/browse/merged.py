"""One sorted list of all shards' items, which is cheap to keep up when a few shards change."""

from bisect import bisect_left, insort
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")
# Moving one item costs about as much as sorting this many.
_COST_OF_A_MOVE = 20


class Merged(Generic[_T]):
    """Items of different shards must have different keys. Not safe to share between threads."""

    def __init__(self, key: Callable[[_T], Any]) -> None:
        self._key = key
        self._parts: Mapping[str, Sequence[_T]] = {}
        self._items: list[_T] = []

    def of(self, parts: Mapping[str, Sequence[_T]]) -> Sequence[_T]:
        """The items of all parts, in order. Later calls leave the list as it is.

        A part has changed if it is not the same object as last time.
        """
        gone = [part for shard, part in self._parts.items() if parts.get(shard) is not part]
        come = [part for shard, part in parts.items() if self._parts.get(shard) is not part]
        moves, key = sum(map(len, gone + come)), self._key
        if moves * _COST_OF_A_MOVE > len(self._items):
            self._items = sorted(chain.from_iterable(parts.values()), key=key)
        elif moves:
            items = self._items.copy()
            # All that have the same key go, so it does not matter which goes first.
            for item in chain.from_iterable(gone):
                del items[bisect_left(items, key(item), key=key)]
            for item in chain.from_iterable(come):
                insort(items, item, key=key)
            self._items = items
        self._parts = parts
        return self._items
