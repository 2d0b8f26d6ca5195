import subprocess
import sys

import pytest

import admitd


def modules_after(code):
    script = f"{code}; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_each_public_name_loads():
    assert [getattr(admitd, name).__name__ for name in dir(admitd)] == sorted(admitd.__all__)
    with pytest.raises(AttributeError):
        admitd.nothing  # noqa: B018


def test_the_package_alone_loads_nothing():
    assert not {"grpc", "msgspec", "admitd.client"} & modules_after("import admitd")


def test_the_client_loads_no_server_code_and_no_cryptography():
    loaded = modules_after("from admitd import Client, Session")
    packages = {name.split(".")[1] for name in loaded if name.startswith("admitd.")}
    assert packages == {"client", "contracts", "v1"}
    assert not {"jwt", "cryptography"} & loaded


@pytest.mark.parametrize("name", ["Client", "Session"])
def test_the_blocking_class_has_every_method(name):
    methods = {each for each in dir(getattr(admitd, f"Async{name}")) if not each.startswith("_")}
    assert methods <= set(dir(getattr(admitd, name)))
