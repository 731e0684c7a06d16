"""What tables, blobs and queues in Azure share: clients, timeouts and the wording of errors."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, cast

from reconciler.settings import Cloud, Storage
from reconciler.store.backend import Forbidden, StorageError, limits

if TYPE_CHECKING:
    import requests
    from azure.core.credentials import TokenCredential

T = TypeVar("T")

# The SDKs' own defaults would keep a person waiting for minutes.
CONNECT_SECONDS = 3
READ_SECONDS = 20
BACKOFF_SECONDS = 0.3
RETRIES: dict[str, Any] = {"retry_total": 2, "retry_connect": 1, "retry_read": 1}

# The SDKs would ask for their newest, which an account or a cloud that lags refuses.
_API_VERSIONS = {"table": "2019-02-02", "blob": "2023-11-03", "queue": "2023-11-03"}
_ROLES = {
    "table": "Storage Table Data Contributor",
    "container": "Storage Blob Data Contributor",
    "queue": "Storage Queue Data Contributor",
}
_NOT_SET_UP = {"TableNotFound", "ContainerNotFound", "QueueNotFound"}


class Account:
    """One storage account. It makes the SDKs' clients, and explains their errors."""

    def __init__(
        self,
        storage: Storage,
        cloud: Cloud,
        credential: Callable[[], "TokenCredential"],
        session: "requests.Session | None",
    ) -> None:
        self._storage = storage
        self._cloud = cloud
        self._credential = credential
        self._session = session
        self._cache: dict[str, object] = {}
        self._lock = threading.RLock()

    def cached(self, key: str, make: Callable[[], T]) -> T:
        """The object kept under this key, which `make` makes the first time."""
        if key not in self._cache:
            with self._lock:
                if key not in self._cache:
                    self._cache[key] = make()
        return cast(T, self._cache[key])

    def connect(self, client: type[T], service: str, **options: Any) -> T:
        """Build one of the SDKs' clients, on the connections that they all share."""
        factory: Any = client
        options |= {"transport": self.cached("transport", self._transport), **RETRIES}
        options["api_version"] = _API_VERSIONS[service]
        if self._storage.connection_string is None:
            url = f"https://{self._storage.account}.{service}.{self._cloud.storage_suffix}"
            credential = self.cached("credential", self._credential)
            return cast(T, factory(url, credential=credential, **options))
        try:
            return cast(
                T, factory.from_connection_string(self._storage.connection_string, **options)
            )
        except (ValueError, KeyError):
            raise StorageError(
                f"RECONCILER_STORAGE is not a whole connection string for {service} storage; "
                "copy it again, or set the account's name instead."
            ) from None

    @contextmanager
    def as_storage_error(self, kind: str, name: str) -> Iterator[None]:
        """Turn the SDKs' errors into StorageError, about this table, container or queue."""
        from azure.core.exceptions import AzureError

        try:
            yield
        except AzureError as error:
            # The SDK's text can hold a URL with its SAS, so it is neither quoted nor chained.
            raise self._explain(error, kind, name) from None

    def _explain(self, error: Exception, kind: str, name: str) -> StorageError:
        """The StorageError that gives the cause of an SDK's error, and the next step."""
        from azure.core.exceptions import ClientAuthenticationError

        status, code = getattr(error, "status_code", None) or 0, code_of(error)
        account = f"Storage account {self._storage.account}"
        if code in _NOT_SET_UP:
            return limits.not_set_up(kind, name)
        if code.endswith("BeingDeleted"):
            return StorageError(f"The {kind} {name} is being deleted; try again in a minute.")
        if status in (409, 412):
            return limits.conflict(name)
        if status in (401, 403) or isinstance(error, ClientAuthenticationError):
            if self._storage.connection_string:
                advice = "check the key or SAS in RECONCILER_STORAGE and that the account allows it"
            elif status == 403:
                advice = f"give this identity {_ROLES[kind]} (it can take 10 minutes to apply)"
            else:
                advice = "sign in to the account's own tenant"
            kind_of_error = Forbidden if status == 403 else StorageError
            return kind_of_error(
                f"{account} refused access to {kind} {name} ({code or 'not authorised'}); "
                f"{advice}, and check that its firewall lets you in."
            )
        if status < 300:
            return StorageError(
                f"{account} could not be reached, or its reply was cut off; "
                "check RECONCILER_STORAGE and the network, and try again."
            )
        advice = "try again shortly" if status >= 429 else "check RECONCILER_STORAGE and the data"
        answer = f"{status} {code}".strip()
        return StorageError(f"{account} answered {answer} for {kind} {name}; {advice}.")

    def _transport(self) -> object:
        import requests
        from azure.core.pipeline.transport import RequestsTransport

        session = self._session
        if session is None:
            session = requests.Session()
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=100))
        return RequestsTransport(
            session=session,
            session_owner=False,
            connection_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            # As the blob SDK's own transport has it. The default is 4 KB.
            connection_data_block_size=256 * 1024,
        )


def code_of(error: Exception) -> str:
    """Storage's code for the error, or blank. Each SDK keeps it in a different place."""
    code = getattr(error, "error_code", None)
    if not code and (response := getattr(error, "response", None)) is not None:
        code = response.headers.get("x-ms-error-code")
    # Where a transaction fails, the code is only in Azure's JSON, which is the error's text.
    if not code and (found := re.search(r'"code"\s*:\s*"(\w+)"', str(error))):
        code = found[1]
    return str(getattr(code, "value", code) or "")


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    """Leave the block quietly if Storage answers with one of these error codes."""
    from azure.core.exceptions import HttpResponseError

    try:
        yield
    except HttpResponseError as error:
        if code_of(error) not in codes:
            raise
