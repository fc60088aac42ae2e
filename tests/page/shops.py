"""The projects that the tests of the page open."""

from tests.support.projects import generic, node, project, python_model
from tests.support.samples import write

SHOP = {
    "stg": "select id, cents / 100 as amount, status, 1 as spare from @raw",
    "passed": "select * from @stg",
    "revenue": "select\n  id,\n  amount * 2 as doubled\nfrom @passed",
    "large": "select id from @stg where amount > 100",
    "states": "select status from @stg",
    "summary": "select sum(doubled) as total from @revenue",
    "board": node(kind="exposure", reads=["summary"]),
    "amount_is_set": generic("not_null", "stg", "amount"),
}
FORECAST = {"forecast": python_model("states")}

HOSTILE_NAMES = [
    "__proto__",
    "constructor",
    "</script><script>console.log(1)</script>",
    "<!--<script>",
    "<img src=x onerror=console.log(1)>",
    "a#b%2F&column=c+d $data",
    "it's; `id` $(id)",
    'say "so"',
    "\u202eright\u200fto left",
    "\u05e9\u05dc\u05d5\u05dd \U0001f35e",
    "w" * 300,
]


def write_shop(nodes=SHOP):
    write(project(nodes), "target/manifest.json")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def hostile_shop(names=HOSTILE_NAMES):
    """`base` has a column of each name. Each is read by a model of the same name."""
    nodes = {"base": "select " + ", ".join(f"1 as {quoted(name)}" for name in ["id", *names])}
    return nodes | {name: f"select {quoted(name)} from @base" for name in HOSTILE_NAMES}
