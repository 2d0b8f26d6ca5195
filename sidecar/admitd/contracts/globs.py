"""Globs over names: tools, permissions and subjects."""


def matches(glob: str, name: str) -> bool:
    """Tell whether `name` fits `glob`, where `*` is any text and all else is literal.

    Callers send globs too, so this never backtracks and compiles nothing.
    """
    if "*" not in glob:
        return glob == name
    first, *middle, last = glob.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        found = name.find(part, start, end)
        if found < 0:
            return False
        start = found + len(part)
    return True


def matches_any(globs: tuple[str, ...], name: str) -> bool:
    for glob in globs:  # noqa: SIM110 - a generator would double the cost of a permission check
        if matches(glob, name):
            return True
    return False
