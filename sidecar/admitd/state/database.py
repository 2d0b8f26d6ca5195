"""What the store needs of a database. The queries are written once, against this."""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from admitd.contracts.errors import AdmitdError

Row = tuple[Any, ...]


class StoreError(AdmitdError):
    """The store cannot be read or written. The transaction may or may not have been committed."""


class Transaction(Protocol):
    """Statements take `?` for a parameter. Any failure raises StoreError.

    A SELECT that ends in `/* unless busy */` passes over the rows that another sidecar is changing.
    """

    now_ms: int
    """The store's time, as of the last `lock`. Sidecars that share a store share its clock."""
    durable: bool
    """Set it if the commit must survive a power loss. Every commit survives a killed process."""

    async def lock(self, keys: Collection[str]) -> None:
        """Keep other sidecars off these keys until the end. Call it once, before reading them."""

    async def rows(self, sql: str, *parameters: object) -> list[Row]: ...

    async def rows_in(self, sql: str, keys: Collection[str]) -> list[Row]:
        """Run a query whose one parameter is written `IN (?)`."""

    async def run(self, sql: str, *parameters: object) -> int:
        """Return how many rows were changed."""

    async def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        """Its failure may show only at a later statement, or at the commit."""


class Database(Protocol):
    kind: str
    shared: bool
    """Whether other sidecars write to it."""
    keyed_table: str
    """What follows CREATE TABLE for a table of small rows that are found by their key."""

    def transaction(self) -> AbstractAsyncContextManager[Transaction]:
        """Commit at the end of the block, or roll back if it raises.

        One sidecar's transactions run one at a time, since they all append to its audit chain.
        """

    async def close(self) -> None: ...
