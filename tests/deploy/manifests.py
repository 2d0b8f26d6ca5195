"""Renders the Kustomize files, and runs their pod as a kubelet would."""

import itertools
import os
import urllib.error
import urllib.request
from contextlib import ExitStack

import yaml

from tests.deploy.roots import CHECKOUT, run, started
from tests.support.local import free_port, until
from tests.support.programs import need

FOLDER = CHECKOUT / "examples/kustomize"
VARIANTS = sorted(path.parent.name for path in FOLDER.glob("*/kustomization.yaml"))


def pod_template(variant):
    objects = yaml.safe_load_all(run(need("kubectl"), "kustomize", FOLDER / variant))
    [deployment] = [each for each in objects if each["kind"] == "Deployment"]
    return deployment["spec"]["template"]


class Pod(ExitStack):
    """The containers share this machine's network, so each port is moved to a free one."""

    def __init__(self, variant, image, folder, secrets=None):
        super().__init__()
        spec = pod_template(variant)["spec"]
        self._image, self._folder, self._secrets = image, folder, secrets
        self._group = spec["securityContext"]["fsGroup"]
        self._versions = itertools.count()
        self.containers = {c["name"]: c for c in spec["initContainers"] + spec["containers"]}
        ports = self.containers["admitd"]["ports"]
        self._ports = {each["name"]: (each["containerPort"], free_port()) for each in ports}
        self._config_maps = {}
        for volume in spec["volumes"]:
            path = folder / volume["name"]
            path.mkdir()
            os.chown(path, 0, self._group)
            path.chmod(0o2777)
            if "configMap" in volume:
                self._config_maps[volume["configMap"]["name"]] = path

    def set_config_map(self, name, *files):
        volume = self._config_maps[name]
        version = volume / f"..{next(self._versions)}"
        version.mkdir()
        for file in files:
            (version / file.name).write_bytes(file.read_bytes())
            if not (volume / file.name).is_symlink():
                (volume / file.name).symlink_to(f"..data/{file.name}")
        (volume / "..data_tmp").symlink_to(version.name)
        (volume / "..data_tmp").replace(volume / "..data")

    def command(self, name, *command, files=()):
        """Like `kubectl exec`. `files` are mounts that stand for the content of another image."""
        container = self.containers[name]
        security = container["securityContext"]
        assert security["readOnlyRootFilesystem"]
        mounts = [
            (self._folder / each["name"], each["mountPath"], "ro" if each.get("readOnly") else "rw")
            for each in container["volumeMounts"]
        ]
        return self._image.command(
            *command,
            user=(security["runAsUser"], security["runAsGroup"], self._group),
            mounts=[*mounts, *files],
            env={each["name"]: self._value(each) for each in container.get("env", [])},
            network=True,
        )

    def start(self, name):
        container = self.containers[name]
        words = container.get("command", self._image.settings["ENTRYPOINT"])
        words = words + container.get("args", [])
        for port, moved in self._ports.values():
            words = [word.replace(f":{port}", f":{moved}") for word in words]
        log = self._folder / f"{name}.log"
        return self.enter_context(started(self.command(name, *words), log))

    def wait_for(self, probe, process):
        until(lambda: process.assert_running() or self.probe(probe) == 200)

    def probe(self, name):
        return self.get(**self.containers["admitd"][name]["httpGet"])

    def get(self, port, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self._ports[port][1]}{path}", timeout=30) as reply:
                return reply.status
        except urllib.error.HTTPError as error:
            return error.code
        except OSError:
            return None

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        reference = variable["valueFrom"]["secretKeyRef"]
        return self._secrets[reference["name"]][reference["key"]]
