"""A running `admitd console`, and a browser to open it in."""

import http.client
import json
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from admitd import Caller, Client
from tests.support.data import ROOT
from tests.support.programs import need

REGISTRY = ROOT / "tests/console/registry.yaml"


class Console:
    def __init__(self, *flags, env=None):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "admitd", "console", *map(str, flags)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=env,
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.communicate()[1]
        parts = urlsplit(self.link)
        self.port, self.token = parts.port, parts.fragment.removeprefix("token=")
        self.origin = f"http://{parts.netloc}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            assert "Traceback" not in self.stop()

    def stop(self):
        """Return what it wrote to stderr."""
        self.process.terminate()
        return self.process.communicate(timeout=60)[1]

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


def admit(sidecar, tool, arguments=None, *, project="shop", subject="agent:support", **options):
    with Client(Caller(project, subject), socket=sidecar.socket, timeout=60) as client:
        return client.admit(tool, arguments, **options)


@contextmanager
def chromium():
    program = need("chromium")
    with sync_playwright() as playwright:
        # Playwright itself turns off Chromium's background networking, updates and sync.
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
