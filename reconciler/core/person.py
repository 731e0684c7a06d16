"""A principal as the directory describes it."""

from msgspec import Struct


class Person(Struct, frozen=True, omit_defaults=True):
    """A user, group or service principal. `type` is spelled as ARM spells it."""

    id: str
    type: str = ""
    name: str = ""
    sign_in: str = ""
    enabled: bool = True
    # Whether a group can hold directory roles. None where that was not read.
    can_hold_roles: bool | None = None
