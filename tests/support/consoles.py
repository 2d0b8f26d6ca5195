"""A running `admitd console`, and a browser to open it in."""

import http.client
import json
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from admitd import Caller, Client
from tests.support.data import ROOT
from tests.support.programs import need
from tests.support.sidecars.agents import unique

REGISTRY = ROOT / "tests/console/registry.yaml"


class Command:
    """An admitd command that serves, once it has printed its first line."""

    def __init__(self, *words, env=None):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "admitd", *map(str, words)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=env,
        )
        self.first_line = self.process.stdout.readline().strip()
        assert self.first_line, self.process.communicate()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            errors = self.stop()
            assert "Traceback" not in errors, errors

    def stop(self):
        """Return what it wrote to stderr."""
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]


class Console(Command):
    def __init__(self, *flags, env=None):
        super().__init__("console", *flags, env=env)
        self.link = self.first_line
        parts = urlsplit(self.link)
        self.port, self.token = parts.port, parts.fragment.removeprefix("token=")
        self.origin = f"http://{parts.netloc}"

    def send(self, path, body=None, **headers):
        """Ask as the page does, but for `headers`. None leaves one out."""
        headers = {"authorization": f"Bearer {self.token}", "origin": self.origin} | headers
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as link:
            link.request(
                "GET" if body is None else "POST",
                path,
                json.dumps(body) if isinstance(body, dict) else body,
                {name: value for name, value in headers.items() if value is not None},
            )
            response = link.getresponse()
            response.text = response.read().decode()
            return response

    def get(self, path):
        response = self.send(f"/api/{path}")
        assert response.status == 200, response.text
        return json.loads(response.text)


def admit(
    sidecar,
    tool,
    arguments=None,
    *,
    project="shop",
    subject="agent:support",
    session=None,
    **options,
):
    with Client(
        Caller(project, subject, session or unique()), socket=sidecar.socket, timeout=60
    ) as client:
        return client.admit(tool, arguments, **options)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def go_to(page, view):
    page.locator("nav").get_by_role("link", name=view).click()


@contextmanager
def chromium():
    # The shell is the same engine without the browser's own windows, which cost more than a test.
    program = shutil.which("chromium-headless-shell") or need("chromium")
    with sync_playwright() as playwright:
        # Playwright itself turns off Chromium's background networking, updates and sync.
        only_local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        flags = ["--disable-quic", "--no-proxy-server", only_local]
        yield playwright.chromium.launch(executable_path=program, args=flags)
