"""Reads the cards that Teams received, to check that whatever is not ok has been told.

It uses nothing of the alerts' own code: only the status of each row, and what people saw.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

# Waiting for Start is what the row asks for.
NEVER_TOLD = {"not-started"}
_LABEL = re.compile(r"(eligible|active|rbac|policy of|custom role) .* at ")


class Told(NamedTuple):
    channel: str
    title: str
    code: str
    lines: list[str]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cleared(self):
        return self.title.startswith("Cleared: ")

    @property
    def unlisted(self):
        more = re.search(r"^And ([\d,]+) more\. ", self.text, re.MULTILINE)
        return int(more[1].replace(",", "")) if more else 0


def _lines(blocks):
    for block in blocks:
        if "items" in block:
            yield from _lines(block["items"])
        else:
            runs = block.get("inlines", [block])
            yield "".join(run["text"] for run in runs if "selectAction" not in run).strip()


def told(tenant):
    """Every card that people saw, the oldest first."""
    found = []
    for post in tenant.teams.posts:
        lines = list(_lines(post.card["body"]))
        found.append(Told(post.channel, lines[0], lines[-1].split(" - ")[1], lines))
    return found


def untold(tenant, statuses):
    """The rows that are not ok, and that no card has told of since they last cleared.

    `statuses` maps (table, partition, row) to (state, reason code). Ask once faults have stopped,
    with a webhook for every channel, about statuses that have stood for an hour.
    """
    cards = defaultdict(list)
    for card in told(tenant):
        cards[card.code].append(card)
    return {
        row: code
        for row, (state, code) in statuses.items()
        if state != "ok" and code not in NEVER_TOLD and not _is_open(row, cards[code])
        # A hold that is rejected before its first card is told only as rejected.
        if not (state == "held" and _is_open(row, cards["rejected"]))
    }


def _is_open(row, cards):
    """A card may name the row, its whole shard or a duplicate of it, or count it among the rest."""
    own = "Row {} {}/{}".format(*row)
    # A pattern's row has many subjects, which clear one by one.
    subjects = Counter()
    for card in cards:
        named = {"the rest"} if card.unlisted and not card.cleared else set()
        for before, line in pairwise(card.lines):
            if line.startswith("Everything in "):
                named.add(line)
            elif line.endswith(own) or re.search(r"Row .* and \d+ more$", line):
                named.add(before if _LABEL.match(before) else own)
        if not card.cleared:
            subjects.update(named)
        elif "names another scope" in card.text:
            # The shard that a row has left may end its problem after the new one has told of it.
            subjects -= Counter(named)
        else:
            subjects -= Counter({each: subjects[each] for each in named})
    return bool(subjects)
