"""The heads of requests to a socket's HTTP twin, and of its replies.

It imports nothing, since the hook starts twice for each tool call. Only the sidecar's own replies
need reading, and each of them states its length.
"""

END = b"\r\n\r\n"


def request_head(rpc: str, codec: str, length: int, timeout_ms: int = 0) -> bytes:
    timeout = f"Connect-Timeout-Ms: {timeout_ms}\r\n" if timeout_ms else ""
    return (
        f"POST /admitd.v1.AdmissionService/{rpc} HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/{codec}\r\n{timeout}Content-Length: {length}\r\n\r\n"
    ).encode()


def read_reply_head(head: bytes | bytearray) -> tuple[bool, dict[str, str]]:
    """Tell whether the call succeeded, and return the headers by their names in lower case."""
    first, *lines = head.removesuffix(END).decode().split("\r\n")
    pairs = (line.partition(": ") for line in lines)
    return first.split()[1] == "200", {name.lower(): value for name, _, value in pairs}
