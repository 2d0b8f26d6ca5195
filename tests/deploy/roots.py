"""Root file systems under bubblewrap, which stand in for a container engine and for a new host.

A root has this machine's /usr and Python, read-only, and nothing of the checkout.
"""

import functools
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pip

from tests.support.programs import absent, need

CHECKOUT = Path(__file__).parents[2]
PYTHON = os.environ.get("ADMITD_TEST_PYTHON", sys.executable)
"""The interpreter to install for. Set it to try another version."""


def run(*command, **options):
    """Return the output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@functools.cache
def _python():
    script = "import os, sys; print(sys._base_executable, sys.base_prefix, os.__file__, sep='\\n')"
    program, prefix, module = run(PYTHON, "-c", script).splitlines()
    return Path(program).resolve(), Path(prefix), Path(module).parent


class Root:
    def __init__(self, folder):
        if os.geteuid():
            absent("only root can run a process as another user")
        self.folder = folder
        self.env = {"PATH": "/base/bin:/usr/bin:/bin:/usr/sbin", "LANG": "C.UTF-8", "HOME": "/tmp"}

    @classmethod
    def new(cls, folder):
        """Like the official Python image: with pip, and with no bytecode."""
        root, (program, _, library) = cls(folder), _python()
        left_out = shutil.ignore_patterns("__pycache__", "site-packages", "test", "config-3*")
        shutil.copytree(library, root / library, ignore=left_out)
        shutil.copytree(pip.__path__[0], root / library / "pip")
        for name in ("/base/bin", "/tmp", "/etc", "/opt", "/run", "/var/lib"):
            (root / name).mkdir(parents=True, exist_ok=True)
        (root / "/tmp").chmod(0o1777)
        for name in ("python", "python3"):
            (root / "/base/bin" / name).symlink_to(program)
        root.run("true")  # makes the mount points
        return root

    def __truediv__(self, path):
        return self.folder / str(path).lstrip("/")

    def command(self, *command, user=None, mounts=(), env=None, cwd="/", network=False):
        """`user` is (uid, gid, *groups), and gets a read-only root. A mount is (from, to, mode)."""
        _, prefix, library = _python()
        words = [need("bwrap"), "--ro-bind" if user else "--bind", self.folder, "/"]
        for path in ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", prefix):
            words += ["--ro-bind-try", path, path]
        words += ["--ro-bind" if user else "--bind", self / library, library]
        words += ["--dev", "/dev", "--remount-ro", "/dev", "--proc", "/proc", "--chdir", cwd]
        for source, target, mode in mounts:
            point = self / target
            if not point.exists():
                point.parent.mkdir(parents=True, exist_ok=True)
                point.mkdir() if Path(source).is_dir() else point.touch()
            words += [{"ro": "--ro-bind", "rw": "--bind"}[mode], source, target]
        words += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--clearenv"]
        words += [] if network else ["--unshare-net"]
        for name, value in (self.env | (env or {})).items():
            words += ["--setenv", name, value]
        if user:
            uid, *groups = map(str, user)
            words += ["setpriv", "--reuid", uid, "--regid", groups[0], "--groups", ",".join(groups)]
            words += [
                "--bounding-set=-all",
                "--inh-caps=-all",
                "--no-new-privs",
                "--pdeathsig=KILL",
            ]
        return [*map(str, words), *map(str, command)]

    def run(self, *command, **options):
        return run(*self.command(*command, **options))

    def shell(self, script, **options):
        return self.run("sh", "-ec", script, **options)


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Process:
    """The first process of a root, with its output in a file."""

    def __init__(self, command, log):
        self._log = log
        with log.open("wb") as output:
            self._outer = subprocess.Popen(command, stdout=output, stderr=output)

    @property
    def pid(self):
        return children(self._outer.pid)[0]

    def log(self):
        return self._log.read_text()

    def assert_running(self):
        assert self._outer.poll() is None, self.log()

    def stop(self, pid=None):
        os.kill(pid or self.pid, signal.SIGTERM)
        return self._outer.wait(60)

    def kill(self):
        if self._outer.poll() is None:
            for pid in children(self._outer.pid):
                os.kill(pid, signal.SIGKILL)
            self._outer.kill()
            self._outer.wait()


@contextmanager
def started(command, log):
    process = Process(command, log)
    try:
        yield process
    finally:
        process.kill()
