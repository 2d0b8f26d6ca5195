"""Reads and writes calls, sessions, suspensions and approvals.

A session's key locks all that belongs to it: its own row, its calls and its approvals.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from admitd.admission.stored import Approval, Call, Session, Suspension
from admitd.state.database import Row, StoreError, Transaction
from admitd.state.ids import id_prefix, is_id

_T = TypeVar("_T")
_encode = msgspec.json.Encoder().encode


def _reader(kind: type[_T]) -> Callable[[str], _T]:
    decode = msgspec.json.Decoder(kind).decode

    def read(data: str) -> _T:
        try:
            return decode(data)
        except msgspec.DecodeError as error:
            raise StoreError(f"a stored {kind.__name__.lower()} is damaged: {error}") from None

    return read


_call, _session = _reader(Call), _reader(Session)
_suspension, _approval = _reader(Suspension), _reader(Approval)


async def call(tx: Transaction, decision_id: str) -> Call | None:
    if not is_id(decision_id):
        return None
    rows = await tx.rows("SELECT data FROM calls WHERE id = ?", decision_id)
    return _call(rows[0][0]) if rows else None


async def calls_by_key(tx: Transaction, keys: Collection[str]) -> dict[str, Call]:
    rows = await tx.rows_in("SELECT expires_ms, key, data FROM calls WHERE key IN (?)", keys)
    # A call id that timed out may have been used again. The later row wins.
    return {key: _call(data) for _, key, data in sorted(rows)}


async def put_calls(tx: Transaction, calls: Iterable[Call]) -> None:
    await tx.run_many(
        "INSERT INTO calls VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET key = excluded.key, expires_ms = excluded.expires_ms, data = excluded.data",
        [(each.id, each.key or None, each.expires_ms, _encode(each).decode()) for each in calls],
    )


async def delete_future_calls(tx: Transaction) -> None:
    """Forget the calls that were admitted at a wrong, future time. An id begins with its time."""
    await tx.run("DELETE FROM calls WHERE id >= ?", id_prefix(tx.now_ms + 1))


async def sessions(tx: Transaction, keys: Collection[str]) -> dict[str, Session]:
    rows = await tx.rows_in("SELECT key, data FROM sessions WHERE key IN (?)", keys)
    return {key: _session(data) for key, data in rows}


async def put_sessions(tx: Transaction, changed: Mapping[str, Session]) -> None:
    await tx.run_many(
        "INSERT INTO sessions VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE"
        " SET expires_ms = excluded.expires_ms, data = excluded.data",
        [
            (key, None if each.closed else each.expires_ms, _encode(each).decode())
            for key, each in changed.items()
        ],
    )


async def suspensions(
    tx: Transaction, keys: Collection[str] | None = None
) -> dict[str, Suspension]:
    """Return those with the given keys, or else all."""
    sql = "SELECT key, data FROM suspensions"
    rows = await (tx.rows(sql) if keys is None else tx.rows_in(f"{sql} WHERE key IN (?)", keys))
    return {key: _suspension(data) for key, data in rows}


async def has_suspensions(tx: Transaction) -> bool:
    return bool(await tx.rows("SELECT 1 FROM suspensions LIMIT 1"))


async def put_suspension(tx: Transaction, key: str, suspension: Suspension) -> None:
    await tx.run(
        "INSERT INTO suspensions VALUES (?, ?) ON CONFLICT (key) DO UPDATE"
        " SET data = excluded.data",
        *(key, _encode(suspension).decode()),
    )


async def delete_suspension(tx: Transaction, key: str) -> bool:
    return await tx.run("DELETE FROM suspensions WHERE key = ?", key) > 0


async def approval(tx: Transaction, approval_id: str) -> Approval | None:
    if not is_id(approval_id):
        return None
    found = _approvals(await tx.rows("SELECT data FROM approvals WHERE id = ?", approval_id))
    return found[0] if found else None


async def standing_approvals(tx: Transaction, keys: Collection[str]) -> list[Approval]:
    """Return those that can still bear on a decision."""
    sql = (
        "SELECT data FROM approvals WHERE key IN (?) AND state IN ('pending','approved','rejected')"
    )
    return _approvals(await tx.rows_in(sql, keys))


async def open_approvals(tx: Transaction, session_key: str) -> list[Approval]:
    sql = "SELECT data FROM approvals WHERE session_key = ? AND state IN ('pending', 'approved')"
    return _approvals(await tx.rows(sql, session_key))


async def lapsed_approvals(tx: Transaction, limit: int) -> list[tuple[str, str]]:
    """Return the id and session key of open approvals whose time is over."""
    rows = await tx.rows(
        "SELECT id, session_key FROM approvals"
        " WHERE state IN ('pending', 'approved') AND expires_ms <= ? LIMIT ?",
        *(tx.now_ms, limit),
    )
    return [(row[0], row[1]) for row in rows]


async def decided_among(tx: Transaction, ids: Collection[str]) -> list[str]:
    rows = await tx.rows_in("SELECT id FROM approvals WHERE id IN (?) AND state <> 'pending'", ids)
    return [row[0] for row in rows]


async def list_approvals(
    tx: Transaction, project: str, only_pending: bool, after_id: str, limit: int
) -> list[Approval]:
    conditions: dict[str, object] = {"id > ?": after_id}
    if project:
        conditions["project = ?"] = project
    if only_pending:
        conditions["state = 'pending' AND expires_ms > ?"] = tx.now_ms
    sql = f"SELECT data FROM approvals WHERE {' AND '.join(conditions)} ORDER BY id LIMIT ?"
    return _approvals(await tx.rows(sql, *conditions.values(), limit))


async def put_approvals(tx: Transaction, approvals: Iterable[Approval]) -> None:
    await tx.run_many(
        "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET state = excluded.state, expires_ms = excluded.expires_ms, data = excluded.data",
        [
            (
                a.id,
                a.key,
                a.session_key,
                a.caller.project,
                a.state,
                a.expires_ms,
                _encode(a).decode(),
            )
            for a in approvals
        ],
    )
    tx.durable = True


async def lapse_future_approvals(tx: Transaction) -> None:
    """End the open approvals that were made or granted at a wrong, future time."""
    rows = await tx.rows(
        "SELECT data FROM approvals WHERE state IN ('pending','approved','rejected')"
    )
    future = [
        each for each in _approvals(rows) if max(each.created_ms, each.decided_ms) > tx.now_ms
    ]
    await put_approvals(tx, [replace(each, expires_ms=tx.now_ms) for each in future])


def _approvals(rows: list[Row]) -> list[Approval]:
    return [_approval(row[0]) for row in rows]
