"""Ids of decisions and events: the time, so that they sort and index well, then 80 random bits."""

import os
import re

_ID = re.compile(r"[0-9a-f]{32}")


def new_ids(now_ms: int, count: int) -> list[str]:
    prefix, noise = id_prefix(now_ms), os.urandom(10 * count).hex()
    return [prefix + noise[start : start + 20] for start in range(0, 20 * count, 20)]


def id_prefix(time_ms: int) -> str:
    return f"{max(time_ms, 0):012x}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
