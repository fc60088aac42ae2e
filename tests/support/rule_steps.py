"""The steps that a rule's example is made of. Each can be taken, and can say what it does in Markdown."""

import json
import os
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.schemas import SHIPPED
from manifest_guard.manifest.entry import name_of
from scripts.real_dbt import executable
from tests.support.platform_server import Reply
from tests.support.samples import REMOVE, apply, sample, write


class World(NamedTuple):
    monkeypatch: Any
    platform: Any


def _quoted(text):
    return f"`{' '.join(text.split())}`"


@dataclass
class Run:
    words: str

    def arguments(self):
        command, *rest = shlex.split(self.words.replace("$PWD", shlex.quote(str(Path.cwd()))))
        return [command, *rest] if command == "repair" else [command, "--format=json", *rest]

    def __str__(self):
        return f"the command is {_quoted(self.words)}"


@dataclass
class Edit:
    owner: str
    field: str
    value: Any
    folder = "target"

    def take(self, world):
        path = Path(self.folder, "manifest.json")
        manifest = json.loads(path.read_text(encoding="utf-8"))
        apply(manifest, self.owner, self.field, self.value)
        write(manifest, path)

    def __str__(self):
        owner = f"{'' if self.folder == 'target' else 'in `prod`, '}`{name_of(self.owner)}`"
        if self.value is REMOVE:
            return f"{owner} is taken out"
        value = _quoted(json.dumps(self.value))
        return f"{owner} has `{self.field}` set to {value}" if self.field else f"{owner} is {value}"


class State(Edit):
    folder = "prod"


@dataclass
class Add:
    unique_id: str

    def take(self, world):
        manifest = sample("clean")
        model = manifest["nodes"]["model.shop.stg_stores"] | {"unique_id": self.unique_id, "relation_name": "other"}
        manifest["nodes"][self.unique_id] = model
        write(manifest, "target/manifest.json")

    def __str__(self):
        return f"there is a `{self.unique_id}` too"


@dataclass
class Copy:
    name: str
    folder: str

    def take(self, world):
        write(sample(self.name), Path(self.folder, "manifest.json"))

    def __str__(self):
        return f"`{self.folder}` holds the sample `{self.name}`"


@dataclass
class File:
    path: str
    text: str
    encoding: str = "utf-8"

    def take(self, world):
        Path(self.path).parent.mkdir(exist_ok=True)
        Path(self.path).write_text(self.text, encoding=self.encoding, newline="")

    def __str__(self):
        return f"`{self.path}` holds {_quoted(self.text)}{'' if self.encoding == 'utf-8' else ' in ' + self.encoding}"


@dataclass
class Touch:
    path: str

    def take(self, world):
        os.utime(self.path, (time.time() + 60,) * 2)

    def __str__(self):
        return f"`{self.path}` is saved after the manifest"


@dataclass
class Variable:
    name: str
    value: str

    def take(self, world):
        world.monkeypatch.setenv(self.name, self.value)

    def __str__(self):
        return f"`{self.name}={shlex.quote(self.value)}` is set"


@dataclass
class Serve:
    host: str
    status: int

    def take(self, world):
        host = world.platform.storage if self.host == "storage" else world.platform
        host.scripted = [Reply(self.status)] * 10

    def __str__(self):
        return f"the platform's {self.host} answers {self.status}"


@dataclass
class Dbt:
    engine: str

    def take(self, world):
        Path("dbt").symlink_to(executable(self.engine))

    def __str__(self):
        return f"`./dbt` is dbt {self.engine}"


@dataclass
class LaxSchema:
    engine: str
    config: str

    def take(self, world):
        schema = json.loads((SHIPPED / f"{self.engine}.json").read_bytes())
        schema["definitions"]["model.config"]["properties"][self.config] = {}
        write(schema, "lax.json")

    def __str__(self):
        return f"`lax.json` is the schema of {self.engine} without its rule for `{self.config}`"
