"""A short seeded run of each fuzz target. ADMITD_LONG=1 makes it a minute each."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

from tests.support.data import ROOT
from tests.support.programs import LONG, absent

# Read as text: importing the targets would instrument this process.
SOURCE = Path(__file__).with_name("targets.py").read_text()
NAMES = re.findall(r"\)\ndef (\w+)\(data\)", SOURCE)


def test_no_input_breaks_a_parser(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    if not importlib.util.find_spec("atheris"):
        absent("atheris has no build for this platform")
    length = "-max_total_time=60" if LONG else "-runs=3000"
    flags = [length, "-seed=1", "-timeout=30", f"-artifact_prefix={tmp_path}/"]
    command = [sys.executable, "-m", "tests.fuzz.targets", ",".join(NAMES), tmp_path, *flags]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-2000:]
    print(dict(zip(NAMES, re.findall(r"Done \d+ runs", done.stderr), strict=True)))
