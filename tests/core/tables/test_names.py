"""The tables' names, which stand apart from their schemas."""

from reconciler.core.tables.names import TABLE_NAMES
from reconciler.core.tables.schema import TABLES


def test_each_table_with_a_schema_is_named():
    assert tuple(TABLES) == TABLE_NAMES
