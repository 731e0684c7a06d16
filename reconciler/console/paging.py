"""One page of a long list, chosen by `page` in the query."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import urlencode

from flask import request

_T = TypeVar("_T")


@dataclass(frozen=True)
class ResultPage(Generic[_T]):
    items: Sequence[_T]
    number: int
    count: int
    total: int

    def address(self, number: int) -> str:
        kept = [each for each in request.args.items(multi=True) if each[0] not in ("page", "done")]
        return f"?{urlencode([*kept, ('page', number)])}"


def page_of(items: Sequence[_T], size: int = 50) -> ResultPage[_T]:
    """The page that is asked for, or the nearest that there is."""
    count = max(1, -(-len(items) // size))
    number = min(max(1, request.args.get("page", 1, type=int)), count)
    return ResultPage(items[(number - 1) * size : number * size], number, count, len(items))
