"""What a token adds to a decision, and what tenants add to memory.

python -m tests.benchmarks.identity

Exits 1 if a target is missed. Times are the sidecar's own CPU time, with all of its threads.
"""

import sys
from pathlib import Path
from statistics import mean

from tests.benchmarks import workload
from tests.support.decisions import ROLES
from tests.support.sidecars.connections import request
from tests.support.sidecars.replies import verdict
from tests.support.sidecars.running import SignedSidecar
from tests.support.snapshots import signed
from tests.support.tokens import SigningKey, issuer

CALLS, BATCH, ROUNDS = 10_000, 50, 100
KEY = SigningKey("RS256")
SNAPSHOT = signed(
    roles=ROLES, projects={"tenant-*": {"bindings": {"agent:*": "worker"}}}, issuers=[issuer(KEY)]
)


def token_of(tenant, **claims):
    usual = {"groups": ["support", "staff"], "email": "someone@example.test", "jti": "0" * 36}
    return KEY.token(org=tenant, iat=1_700_000_000, **usual, **claims)


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((each / "schedstat").read_text().split()[0]) for each in threads) / 1e9


def microseconds_each(sidecar, callers):
    requests = [request(caller=each) for each in callers]
    began = cpu_seconds(sidecar.pid)
    for at in range(0, len(requests), BATCH):
        assert set(map(verdict, sidecar.connection.batch(requests[at : at + BATCH]))) == {"READY"}
    return (cpu_seconds(sidecar.pid) - began) / len(requests) * 1e6


def token_cost():
    claimed = {"project": "tenant-a"}
    # A sidecar for each side, so that each pays for the upkeep of its own store.
    with SignedSidecar(SNAPSHOT) as other, SignedSidecar(SNAPSHOT) as sidecar:
        sides = (other, claimed), (sidecar, claimed | {"token": token_of("tenant-a")})
        _, *rounds = [
            [microseconds_each(server, [caller] * 500) for server, caller in sides]
            for _ in range(ROUNDS + 1)
        ]
        new = [claimed | {"token": token_of("tenant-a", nonce=n)} for n in range(500)]
        first = microseconds_each(sidecar, new)
    plain, added = mean(a for a, _ in rounds), mean(b - a for a, b in rounds)
    print(
        f"A decision in a batch takes {plain:.0f} µs. A cached token adds {added:.1f} (target 20)."
    )
    print(f"An RS256 token that is seen for the first time adds {first - plain:.0f} µs.")
    return added <= 20


def memory_mb(tenants):
    tokens = [token_of(f"tenant-{n}") for n in range(tenants)]
    with SignedSidecar(SNAPSHOT) as sidecar:
        callers = [{"project": "", "token": tokens[n % tenants]} for n in range(CALLS)]
        microseconds_each(sidecar, callers)
        return workload.memory_mb(sidecar.pid)[0]


def tenant_cost():
    few, some, many = map(memory_mb, (10, 1000, CALLS))
    print(
        f"Resident memory after {CALLS:,} calls with tokens: {few:.1f} MB for 10 tenants, "
        f"{some:.1f} for 1,000 and {many:.1f} for {CALLS:,} (target: within 3%)."
    )
    return many <= few * 1.03


if __name__ == "__main__":
    print(workload.machine())
    sys.exit(not all([token_cost(), tenant_cost()]))
