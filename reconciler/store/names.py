"""The names of everything in the storage account. `infra/` is tested against them."""

from reconciler.core.tables.names import TABLE_NAMES

# An installation lacks this table and its status table until `init` is run after the upgrade.
DELEGATIONS = "Delegations"
EDITED_TABLES = TABLE_NAMES
APPROVALS = "Approvals"
STATUS_TABLES = {table: f"{table}Status" for table in EDITED_TABLES}
AUDIT = "Audit"
EDITORS = "Editors"
FORMS = "Forms"
INTENTS = "Intents"
NAMES = "Names"
OUTBOX = "Outbox"
PAUSE = "Pause"
REVIEWS = "Reviews"
SERVICE = "Service"
SHARDS = "Shards"
TABLES = (
    *EDITED_TABLES,
    APPROVALS,
    *STATUS_TABLES.values(),
    AUDIT,
    EDITORS,
    FORMS,
    INTENTS,
    NAMES,
    OUTBOX,
    PAUSE,
    REVIEWS,
    SERVICE,
    SHARDS,
)
# The service and the commands work without these. Each has what is lost while it is missing.
OPTIONAL_TABLES = {
    EDITORS: "no edit has a name on it",
    FORMS: "nothing can be changed in the console",
    PAUSE: "only those who can write Service can pause",
    REVIEWS: "no review can be recorded, and nothing is removed as unreviewed",
    DELEGATIONS: "no team can be given bounds",
    STATUS_TABLES[DELEGATIONS]: "engineers cannot read their bounds",
}

SNAPSHOTS = "snapshots"
RECORDS = "records"
LOCKS = "locks"
CONTAINERS = (SNAPSHOTS, RECORDS, LOCKS)
# Only blobs under this prefix of SNAPSHOTS may expire; the others are in use.
HISTORY_PREFIX = "history/"
# Under this prefix of RECORDS are copies of damaged rows.
DAMAGED_PREFIX = "damaged/"

QUEUE = "shards"
POISON_QUEUE = f"{QUEUE}-poison"
QUEUES = (QUEUE, POISON_QUEUE)
