"""Reads the compose files, and puts their services into this machine's terms: loopback addresses and local folders."""

import re
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

ROOT = Path(__file__).parent.parent
CONFIGURATION = (".yml", ".properties")
# These describe the image, and have no meaning outside it.
IMAGE_VARIABLES = ("KAFKA_JARS",)


class Service(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    health: str | None  # a URL


def services_in(files: list[Path]) -> dict[str, dict[str, Any]]:
    """As in Compose, a later file adds to a service's volumes, and replaces its command."""
    services: dict[str, dict[str, Any]] = {}
    for file in files:
        for name, service in yaml.safe_load(file.read_text())["services"].items():
            earlier = services.get(name, {})
            services[name] = earlier | service | {"volumes": earlier.get("volumes", []) + service.get("volumes", [])}
    return services


class LocalLab:
    def __init__(self, files: list[Path], folder: Path, port_for: Callable[[int], int], project: Path = ROOT) -> None:
        """Mounts that `project` lacks come from the repository."""
        self.folder, self.port_for, self._project = folder.resolve(), cache(port_for), project
        self.declared = services_in(files)
        hosts = "|".join(map(re.escape, [*self.declared, "0.0.0.0", "127.0.0.1"]))
        self._address = re.compile(rf"\b(?:{hosts}):(\d+)\b")

    def on_loopback(self, text: str) -> str:
        if text.isdecimal():
            return str(self.port_for(int(text)))
        return self._address.sub(lambda found: f"127.0.0.1:{self.port_for(int(found[1]))}", text)

    def service(self, name: str) -> Service:
        declared = self.declared[name]
        mounts = dict(map(source_by_target, declared["volumes"]))
        places = {target: self.folder / source.removeprefix("./") for target, source in mounts.items()}
        targets = re.compile(rf"(?<![\w./])({'|'.join(map(re.escape, places)) or '(?!)'})\b")

        def local(text: str) -> str:
            return targets.sub(lambda found: str(places[found[1]]), self.on_loopback(text))

        for target, source in mounts.items():
            places[target].mkdir(parents=True, exist_ok=True)
            if source.startswith("./"):
                origin = self._project if (self._project / source).exists() else ROOT
                shutil.copytree(origin / source, places[target], dirs_exist_ok=True)
                for file in (file for file in places[target].iterdir() if file.suffix in CONFIGURATION):
                    file.write_text(local(file.read_text()))
        program, *arguments = map(local, declared.get("entrypoint", []) + declared["command"])
        variables = declared.get("environment", {})
        return Service(
            [sys.executable, "-m", program, *arguments] if program == "vedette" else [program, *arguments],
            {name: local(value) for name, value in variables.items() if name not in IMAGE_VARIABLES},
            next((local(word) for word in declared["healthcheck"]["test"] if word.startswith("http://")), None),
        )


def source_by_target(volume: str | dict[str, str]) -> tuple[str, str]:
    source, target = volume.split(":")[:2] if isinstance(volume, str) else (volume["source"], volume["target"])
    return target, source
