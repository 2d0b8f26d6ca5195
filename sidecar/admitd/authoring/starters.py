"""Starter registries. Each is a folder of files under `templates`."""

import os
from importlib import resources
from pathlib import Path

from admitd.contracts.errors import AdmitdError


def write_starter(name: str, folder: Path) -> list[Path]:
    """Copy a starter's files into `folder`: all of them, or none if one is there already."""
    template = resources.files("admitd.authoring") / "templates" / name
    files = {folder / file.name: file.read_bytes() for file in template.iterdir()}
    if taken := sorted(str(path) for path in files if os.path.lexists(path)):
        raise AdmitdError(f"nothing was written, since that would overwrite {', '.join(taken)}")
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        with path.open("xb") as file:
            file.write(data)
    return sorted(files)
