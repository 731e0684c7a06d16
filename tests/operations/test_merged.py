"""The console's sorted lists, as shards change."""

from operator import itemgetter
from random import Random

from reconciler.operations.browse.merged import Merged


def test_the_list_is_as_if_sorted_anew_and_earlier_ones_stay_as_they_were():
    random, key = Random(1), itemgetter(0, 1)
    merged, parts, lists = Merged(key), {}, []
    for changes in (200, *[0, 1, 2, 1, 40] * 10):
        parts = dict(parts)
        for shard in map(str, random.sample(range(220), changes)):
            size = random.randrange(6)
            parts[shard] = [(random.randrange(4), shard, random.random()) for _ in range(size)]
            if random.random() < 0.2:
                del parts[shard]
        expected = sorted((item for part in parts.values() for item in part), key=key)
        lists.append((merged.of(parts), expected))
    assert all(found == expected for found, expected in lists)
