"""Keeps large requests from leaving the process larger for good."""

from functools import cache

from admitd.contracts.sizes import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def return_large_blocks() -> None:
    """Have glibc give each large block back when it is freed, and keep a few smaller ones.

    By itself it starts to keep large blocks, in a separate heap for each thread. And it shrinks
    its heap after each request of middle size, only to fault the pages in again for the next.
    """
    try:
        import ctypes  # Here, as most sidecars never see a large request.

        mallopt = ctypes.CDLL(None).mallopt
    except (ImportError, OSError, AttributeError):  # another C library, with other habits
        return
    mallopt(_M_MMAP_THRESHOLD, 2 * MIB)
    mallopt(_M_TRIM_THRESHOLD, 4 * MIB)
