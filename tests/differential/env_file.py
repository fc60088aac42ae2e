"""Give generated `.env` files to the real 2.0.0a4, and compare the variables that it ends up with.

python -m tests.differential.env_file --cases 2000 --seed 1
python -m tests.differential.env_file --record     # rewrites the answers that `pytest` replays
"""

import argparse
import json
import lzma
import random
import sys
import tempfile
from pathlib import Path

from manifest_guard.engines.catalogue import EARLY_V2
from manifest_guard.engines.v2_env_file import read_as_v2
from scripts.real_dbt import dbt

RECORDING = Path(__file__).with_name("env_file.json.xz")
SHELL = {"SHELLS": "from the shell"}
NAMES = ("A", "B", "A_B", "a.b", "export", "SHELLS", "DBT_TARGET_PATH", "LAST")
_UNSET = "(unset)"
_PROJECT = {
    "dbt_project.yml": "name: probe\nprofile: probe\nversion: 1.0.0\n",
    "profiles.yml": "probe: {target: t, outputs: {t: {type: duckdb, path: ':memory:'}}}\n",
    "models/probe.sql": "{{ config(meta={'values': [%s]}) }} select 1"  # noqa: UP031
    % ", ".join(f"env_var('{name}', '{_UNSET}')" for name in NAMES),
}
_PLAIN = ["x", "y1", "é", "-", "/", "=", "_", "$A", "${A}", "${A_B}", "$A_B", "$B", "$SHELLS", "${a.b}", "\\n", "\\$"]
_ODD = [*" \t#'\"\\${}\r\n\v\xa0\x1f²", "  ", " #", "  #", "\\ ", "\\\\", "\\'", '\\"', "\\t", "${A:-x}", "\udce9"]
_OTHER_LINES = ["", " ", "# it's", ' # "', "A", "MY-KEY=1", "1A=1", "=1", "export", "export A", "A B=1", "é=1", "\r#'"]


def generated(seed):
    """Return the bytes of a file in which most lines are sound, so that reading gets to the odd ones."""
    dice = random.Random(seed)
    lines = [_line(dice) for _ in range(dice.randint(1, 3))]
    lines += dice.choices([["DBT_TARGET_PATH=built", "LAST=1"], []], [5, 1])[0]
    ending = dice.choice(["\n", "\n", "\r\n"])
    text = dice.choices(["", "\ufeff"], [9, 1])[0] + ending.join(lines) + dice.choice([ending, ending, "", " "])
    return text.encode(errors="surrogateescape")


def _line(dice):
    if dice.random() < 0.12:
        return dice.choice(_OTHER_LINES)
    value = ""
    for _ in range(dice.randint(0, 2)):
        quote = dice.choice(["", "'", '"'])
        pieces = (dice.choice(dice.choices([_PLAIN, _ODD], [7, 3])[0]) for _ in range(dice.randint(0, 3)))
        value += quote + "".join(pieces) + quote
    start = dice.choices(["", " ", "export ", "export\t", "\xa0"], [12, 1, 2, 1, 1])[0]
    sign = dice.choices(["=", " =", "= ", " = "], [9, 1, 1, 1])[0]
    comment = dice.choices(["", " ", " # c", " # it's", "  # it's", '   # "', "#c"], [12, 1, 1, 1, 1, 1, 1])[0]
    return start + dice.choice(NAMES[:-2]) + sign + value + comment


def real_variables(content):
    """Return the variables that the engine takes from that file, beside those of the shell."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "models").mkdir()
        for name, text in _PROJECT.items():
            (project / name).write_text(text, encoding="utf-8")
        (project / ".env").write_bytes(content)
        dbt(EARLY_V2, project, "parse", "--target-path", "out", env=SHELL)
        manifest = json.loads((project / "out/manifest.json").read_bytes())
    values = manifest["nodes"]["model.probe.probe"]["config"]["meta"]["values"]
    return {name: value for name, value in zip(NAMES, values, strict=True) if value not in (_UNSET, SHELL.get(name))}


def our_variables(content):
    return {name: value for name, value in read_as_v2(content, SHELL).variables.items() if name in NAMES}


def recorded():
    return [
        (content.encode("latin-1"), found) for content, found in json.loads(lzma.decompress(RECORDING.read_bytes()))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    files = [generated(f"{options.seed}/{number}") for number in range(options.cases)]
    answers = [(content, real_variables(content)) for content in files]
    if options.record:
        stored = [(content.decode("latin-1"), found) for content, found in answers]
        RECORDING.write_bytes(lzma.compress(json.dumps(stored).encode()))
    wrong = [(content, found) for content, found in answers if our_variables(content) != found]
    for content, found in wrong:
        print(f"{content!r}\n  dbt:  {found}\n  ours: {our_variables(content)}")
    print(f"{len(answers) - len(wrong)} of {len(answers)} agree")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
