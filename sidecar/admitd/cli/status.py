"""`admitd status`"""

import time

import click

from admitd.cli._admin import describe_target, with_admin
from admitd.cli._output import echo, echo_fields, echo_json, echo_table, json_option
from admitd.client.admin import Admin
from admitd.contracts.durations import format_time
from admitd.contracts.types import JsonObject
from admitd.v1 import admin_pb2 as pb


@click.command()
@json_option
@with_admin
def command(admin: Admin, as_json: bool) -> None:
    """Show the snapshot, the store and the suspensions. Exits with 1 if no call can be decided.

    \b
    Example:
      admitd status --admin-socket admin.sock
    """
    status = admin.call(admin.stub.GetStatus, pb.GetStatusRequest())
    stops = []
    if not status.store_problem:
        stops = list(
            admin.call(admin.stub.ListSuspensions, pb.ListSuspensionsRequest()).suspensions
        )
    if as_json:
        echo_json(
            {
                "serving": status.serving,
                "problem": status.problem,
                **_sidecar_fields(status.sidecar),
                "store": status.store,
                "store_problem": status.store_problem,
                "suspensions": [_suspension_fields(each) for each in stops],
                "fleet": [_sidecar_fields(each) for each in status.fleet],
            }
        )
    else:
        _print(status, stops)
    if not status.serving:
        raise SystemExit(1)


def _print(status: pb.GetStatusResponse, stops: list[pb.Suspension]) -> None:
    own = status.sidecar
    snapshot = f"{own.registry}, sequence {own.fence.sequence}, {own.tools} tools"
    echo_fields(
        {
            "Sidecar": f"{own.id} on {own.host}, admitd {own.version}",
            "Serving": "yes" if status.serving else f"no: {status.problem}",
            "Snapshot": snapshot if own.fence.digest else "none",
            "Digest": own.fence.digest,
            "Revision": own.revision,
            "Accepted": _when(own.accepted_ms),
            "Expires": _when(own.expires_ms) or ("never" if own.fence.digest else ""),
            "Refused": own.refused_cause and f"{_when(own.refused_ms)}: {own.refused_cause}",
            "Store": f"{status.store}: {status.store_problem or 'working'}",
        }
    )
    if stops:
        echo()
        rows = ((describe_target(s.target), s.actor, _when(s.created_ms), s.reason) for s in stops)
        echo_table(("SUSPENDED", "BY", "SINCE", "REASON"), rows)
    if status.fleet:
        echo()
        echo_table(
            ("SIDECAR", "HOST", "VERSION", "SEQUENCE", "DIGEST", "SEEN"),
            (
                (s.id, s.host, s.version, s.fence.sequence, s.fence.digest[:19], _when(s.seen_ms))
                for s in status.fleet
            ),
        )


def _when(time_ms: int) -> str:
    if not time_ms:
        return ""
    ahead = time_ms / 1000 - time.time()
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    size, unit = next((each for each in units if abs(ahead) >= 2 * each[0]), (1, "s"))
    span = f"{abs(ahead) / size:.0f} {unit}"
    return f"{format_time(time_ms)} ({f'in {span}' if ahead > 0 else f'{span} ago'})"


def _time(time_ms: int) -> str | None:
    return format_time(time_ms) if time_ms else None


def _sidecar_fields(sidecar: pb.SidecarStatus) -> JsonObject:
    fence = {"sequence": sidecar.fence.sequence, "digest": sidecar.fence.digest}
    return {
        "id": sidecar.id,
        "host": sidecar.host,
        "version": sidecar.version,
        "registry": sidecar.registry,
        "fence": fence if sidecar.HasField("fence") else None,
        "revision": sidecar.revision,
        "tools": sidecar.tools,
        "accepted": _time(sidecar.accepted_ms),
        "expires": _time(sidecar.expires_ms),
        "refused": _time(sidecar.refused_ms),
        "refused_cause": sidecar.refused_cause,
        "seen": _time(sidecar.seen_ms),
    }


def _suspension_fields(suspension: pb.Suspension) -> JsonObject:
    return {
        **{field.name: value for field, value in suspension.target.ListFields()},
        "actor": suspension.actor,
        "reason": suspension.reason,
        "created": _time(suspension.created_ms),
    }
