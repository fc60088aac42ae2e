"""A dbt that answers `parse` with what dbt 1.12 wrote for the very same files, options and environment.

It is run as a program, and imports little so that it starts quickly. To record what new tests need, run
`python -m tests.branch.record`.
"""

import argparse
import hashlib
import json
import lzma
import os
import re
import shutil
import subprocess
import sys
from datetime import datetime, timezone
from pathlib import Path

ANSWERS = Path(__file__).with_name("answers.jsonl.xz")
RECORD_IN, REAL_DBT = "MANIFEST_GUARD_RECORD_IN", "MANIFEST_GUARD_REAL_DBT"
# These may hold a temporary path, so only the number of their packages counts.
PACKAGE_LISTS = ("packages.yml", "package-lock.yml")
NOT_PARSED = (*PACKAGE_LISTS, "profiles.yml", ".env", ".git", ".user.yml", "target", "logs", "prod")


def read_answers():
    lines = lzma.decompress(ANSWERS.read_bytes()).splitlines() if ANSWERS.exists() else ()
    return {line[2:18].decode(): line for line in lines}


def describe_files(folder):
    for path in sorted(folder.iterdir()):
        if path.is_dir() and path.name not in NOT_PARSED:
            yield from ((f"{path.name}/{name}", digest) for name, digest in describe_files(path))
        elif path.name not in NOT_PARSED and path.name.endswith((".sql", ".yml", ".md", ".csv", ".dbtignore")):
            yield path.name, hashlib.sha256(path.read_bytes()).hexdigest()


def identify(options):
    profiles = Path(os.environ.get("DBT_PROFILES_DIR", "."), "profiles.yml")
    settings = [file.read_text() if file.is_file() else None for file in (profiles, Path(".env"))]
    given = [options.target, options.vars, options.profile, os.environ.get("SHOP_SCHEMA")]
    for file in (options.project_dir / name for name in PACKAGE_LISTS):
        given += [file.name, len(json.loads(file.read_text())["packages"])] if file.exists() else []
    return hashlib.sha256(repr([*describe_files(options.project_dir), *settings, *given]).encode()).hexdigest()[:16]


def install_packages(project):
    """Do what `dbt deps` does with local packages, and with those in a git repository on disk."""
    shutil.rmtree(project / "dbt_packages", ignore_errors=True)
    (project / "dbt_packages").mkdir()
    for item in json.loads((project / "packages.yml").read_text())["packages"]:
        if "local" in item:
            (project / "dbt_packages" / Path(item["local"]).name).symlink_to((project / item["local"]).resolve())
        else:
            clone = ["git", "clone", "-q", "-b", item["revision"], item["git"], Path(item["git"]).name]
            if subprocess.run(clone, cwd=project / "dbt_packages").returncode:
                sys.exit(2)


def record(key, options):
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from tests.support.trimming import timeless, trimmed

    done = subprocess.run([os.environ[REAL_DBT], *sys.argv[1:], "--no-partial-parse"], capture_output=True, text=True)
    said = re.sub(r"(?m)^(\S*)\d\d:\d\d:\d\d", r"\g<1>00:00:00", done.stdout).replace(str(options.project_dir), ".")
    manifest = None
    if done.returncode == 0:
        manifest = trimmed(json.loads((options.target_path / "manifest.json").read_bytes(), object_hook=timeless))
    return json.dumps([key, done.returncode, said, manifest]).encode()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["deps", "parse"])
    parser.add_argument("--project-dir", type=Path, default=Path.cwd())
    parser.add_argument("--target-path", type=Path, default=Path("target"))
    parser.add_argument("--quiet", action="store_true")
    for option in ("--log-path", "--target", "--vars", "--profile"):
        parser.add_argument(option)
    options = parser.parse_args()
    if options.command == "deps":
        return install_packages(options.project_dir)

    key, answers = identify(options), read_answers()
    if RECORD_IN in os.environ:
        file = Path(os.environ[RECORD_IN], key)
        answers[key] = answers.get(key) or (file.read_bytes() if file.exists() else record(key, options))
        draft = file.with_suffix(f".{os.getpid()}")  # The two sides are parsed at once, and may be the same.
        draft.write_bytes(answers[key])
        draft.replace(file)
    elif key not in answers:
        sys.exit(f"Not recorded: {dict(describe_files(options.project_dir)).keys()}. Run python -m tests.branch.record")
    _, code, said, manifest = json.loads(answers[key])
    if manifest:
        manifest["metadata"]["generated_at"] = datetime.now(timezone.utc).isoformat()
        options.target_path.mkdir(exist_ok=True)
        (options.target_path / "manifest.json").write_text(json.dumps(manifest))
    print(said)
    sys.exit(code)


if __name__ == "__main__":
    main()
