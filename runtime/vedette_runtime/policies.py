"""Keeps each site's policy current while a process runs."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from vedette_contracts.errors import VedetteError
from vedette_contracts.policy import Policy, Rule, read

log = logging.getLogger(__name__)


class Policies:
    """Follows one file for every site, or a folder with a SITE.toml for each.

    A bad file stops the start. Later it is logged, and the last good policy stays.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stamps = self._stat()
        self._policies = {site: read(file).as_of(datetime.now(UTC)) for site, (file, _) in self._stamps.items()}
        self._default = Policy()
        self._more: dict[str, list[Rule]] = {}
        self._joined: dict[str, tuple[Policy, list[Rule], Policy]] = {}

    def _stat(self) -> dict[str | None, tuple[Path, object]]:
        if not self._path:
            return {}
        if self._path.is_dir():
            return {file.stem: (file, stamp_of(file)) for file in self._path.glob("*.toml")}
        return {None: (self._path, stamp_of(self._path))}

    def of(self, site: str) -> Policy:
        own = self._policies.get(site) or self._policies.get(None) or self._default
        if not (more := self._more.get(site)):
            return own
        if not (joined := self._joined.get(site)) or joined[0] is not own or joined[1] is not more:
            joined = self._joined[site] = own, more, own.allowing(own.allow + more)
        return joined[2]

    def also_allow(self, rules: dict[str, list[Rule]]) -> None:
        """Rules by site, beside those of the files. Any thread may call this."""
        self._more = rules

    def refresh(self) -> int:
        """Reload what has changed, and drop expired rules. Return how many files were refused."""
        before, self._stamps, refused = self._stamps, self._stat(), 0
        for site, (file, _) in self._stamps.items():
            if self._stamps[site] != before.get(site):
                try:
                    self._policies[site] = read(file)
                    log.info("reloaded the policy %s", file)
                except VedetteError as error:
                    refused += 1
                    log.error("%s; the old policy stays", error)
        now, whole_folder = datetime.now(UTC), None not in self._stamps
        self._policies = {
            site: policy.as_of(now)
            for site, policy in self._policies.items()
            if site in self._stamps or not whole_folder
        }
        return refused


def stamp_of(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
