"""The names of the tables that people edit, for code that should not load their schemas."""

TABLE_NAMES = ("Assignments", "Scopes", "Policies", "Roles", "Delegations")
