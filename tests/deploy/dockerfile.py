"""Runs the steps of the Dockerfile. An instruction that it does not know is an error."""

import json
import shutil
from pathlib import PurePosixPath
from string import Template

from tests.deploy.roots import CHECKOUT, Root


def _instructions():
    lines = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [line.split(None, 1) for line in lines if line.strip() and not line.startswith("#")]


def _copy(source, target):
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


def _context(folder):
    """Apply .dockerignore, which leaves out everything and then names what to keep."""
    lines = (CHECKOUT / ".dockerignore").read_text().splitlines()
    everything, *patterns = [line for line in lines if not line.startswith("#")]
    assert everything == "*"
    folder.mkdir()
    for pattern in patterns:
        if pattern.startswith("!"):
            _copy(CHECKOUT / pattern[1:], folder / pattern[1:])
        else:
            for path in list(folder.glob(pattern)):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return folder


def build(folder, wheels):
    """Return the image's settings. `wheels` stands in for the package index."""
    context, stages = _context(folder / "context"), {}
    index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels"}
    root, arguments, image, cwd = None, {}, {}, PurePosixPath("/")
    for instruction, rest in _instructions():
        words = rest.split()
        match instruction:
            case "ARG":
                arguments.update([rest.split("=", 1)])
            case "FROM":
                root = stages[words[-1]] = Root.new(folder / f"stage{len(stages)}")
                arguments, cwd = {}, PurePosixPath("/")
            case "WORKDIR":
                cwd /= rest
                (root / cwd).mkdir(parents=True)
            case "COPY":
                origin = context
                if words[0].startswith("--from="):
                    origin = stages[words.pop(0).removeprefix("--from=")]
                for source in words[:-1]:
                    _copy(origin / source, root / (cwd / words[-1]))
            case "ENV":
                name, value = rest.split("=", 1)
                root.env[name] = Template(value).substitute(root.env)
            case "RUN":
                assert "USER" not in image
                root.shell(rest, env=arguments | index, cwd=cwd, mounts=[(wheels, "/wheels", "ro")])
            case "USER":
                image[instruction] = [int(each) for each in rest.split(":")]
            case "ENTRYPOINT" | "CMD":
                image[instruction] = json.loads(rest)
            case _:
                raise NotImplementedError(instruction)
    return image | {"ENV": root.env, "folder": str(root.folder)}
