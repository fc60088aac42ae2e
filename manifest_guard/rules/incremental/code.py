"""What the raw code of a model shows about its incremental runs.

The Jinja is cut into pieces and tokens, and the SQL is searched with patterns. Neither is rendered or parsed, so every
answer is a heuristic. Where the code is unclear, each gives the answer that leads to no finding.
"""

import re
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from manifest_guard.manifest.jinja import FULL, INCREMENTAL, Piece, pieces_by_build, tokens
from manifest_guard.sql.text import remove_comments_and_strings

# The calls that cannot filter rows.
_PLAIN_CALLS = frozenset(("config", "ref", "source"))
# The words that may stand before a bracket without being a call.
_JINJA_KEYWORDS = frozenset(("if", "elif", "else", "in", "not", "and", "or"))
# The names in dbt's context through which the SQL may differ from one run to the next.
_VARIES_BY_RUN = frozenset(("this", "run_started_at", "invocation_id", "modules", "flags", "model", "target", "var"))
# The start of an expression that names an input of the model.
_INPUT = re.compile(r"(?:ref|source)\s*\(")

# The next two patterns are for Jinja tokens that are joined by single spaces.

# A ref whose arguments are all literals, such as `ref ( 'utils' , 'orders' , v = 2 )`. The groups are a `Ref`'s fields.
_LITERAL_REF = re.compile(
    r"""(?<![^ ])ref \( (?:['"]([\w-]+)['"] , )?['"]([\w-]+)['"] (?:, (?:v|version) = ['"]?(\w+)['"]? )?\)"""
)
# The three tokens after a config's name when its whole value is one literal, such as `= 'table' ,` or `: true }`.
_LITERAL_VALUE = re.compile(r"""[=:] (?:['"]\w+['"]|[Tt]rue|[Ff]alse) [,)}]""")

# The remaining patterns are for the SQL that `_simplify_sql` returns.

# A read of the clock, such as `current_date`, `sysdate`, `now(` or `getutcdate(`.
_CLOCK = re.compile(r"\b(?:current_(?:date|time)\w*|(?:sys|local)(?:date|time)\w*|(?:now|today|get\w{0,3}date) ?\()")
_CONDITION = re.compile(r"\b(?:where|having|qualify|on)\b")
# The ways to select no rows at all, such as `where 1 = 0` or `limit 0`.
_NO_ROWS = re.compile(r"\b(?:(?:where|and) (?:false|1 ?= ?[02]|0 ?= ?1)|limit 0|top 0)\b")
# A watermark: `max(column) ... from {{ this }}`. `rest` is what else that query selects, and `narrowed` is set if the
# query goes on with `where` or `group by`.
_WATERMARK = re.compile(
    r"\bmax ?\( ?(?P<column>[^()]{1,80}?) ?\)(?P<rest>(?:(?! from ).){0,120}) from <this>"
    r"(?P<narrowed> (?:as )?(?:\w+ )?(?:where|group)\b)?"
)
# Arithmetic that may move a watermark back, such as `interval`, `dateadd` or `max(id) - 3`.
_LOOKS_BACK = re.compile(r"\b(?:interval|date_?add|(?:date|datetime|timestamp)_sub|timestampadd)\b|\) ?- ?\d")
# An inner join. The group is the joined table.
_INNER_JOIN = re.compile(r"(?<!left )(?<!right )(?<!full )(?<!outer )(?<!cross )(?<!anti )(?<!asof )\bjoin (\S+)")
# A CTE that only gives an input a name, as in `orders as (select * from {{ ref(...) }})`. The group is that name.
_IMPORT_CTE = re.compile(r"\b(\w+) as \( ?select \* from <input> \)")
_UNION = re.compile(r"\bunion\b")


class Ref(NamedTuple):
    """A call of `ref` with literal arguments. `package` and `version` are empty where the call gives none."""

    package: str
    name: str
    version: str

    @property
    def text(self) -> str:
        """The call as one would write it, such as `ref('orders', v='2')`."""
        arguments = [f"'{self.name}'"]
        if self.package:
            arguments.insert(0, f"'{self.package}'")
        if self.version:
            arguments.append(f"v='{self.version}'")
        return f"ref({', '.join(arguments)})"


class IncrementalCode:
    """A model's raw code, cut into pieces that each run in a full build, in an incremental one, or in both."""

    def __init__(self, raw_code: str) -> None:
        self._pieces = list(pieces_by_build(raw_code))
        self._tags = [(piece, tokens(piece.text)) for piece in self._pieces if piece.kind != "text"]
        """Each Jinja tag, with its tokens."""

    def has_incremental_branch(self) -> bool:
        """Return True if any code runs only when `is_incremental()` is true."""
        return any(piece.builds == INCREMENTAL and piece.text.strip() for piece in self._pieces)

    def may_vary_config(self, key: str) -> bool:
        """Return True if the code may give that config another value under other variables or another target.

        That is so if it names the config inside an `if` block, or without a literal value.
        """
        open_ifs = 0
        for piece, words in self._tags:
            if piece.keyword == "if":
                open_ifs += 1
            elif piece.keyword == "endif":
                open_ifs -= 1
            for position, word in enumerate(words):
                if word.strip("'\"") != key:
                    continue
                assignment = " ".join(words[position + 1 : position + 4])
                if open_ifs or not _LITERAL_VALUE.fullmatch(assignment):
                    return True
        return False

    def find_refs_only_when_incremental(self) -> list[Ref]:
        """Return the literal refs that appear only where `is_incremental()` is true, so that parsing misses them."""
        seen_by_parsing: set[Ref] = set()
        in_branch: list[Ref] = []
        for piece, words in self._tags:
            for arguments in _LITERAL_REF.findall(" ".join(words)):
                if piece.builds & FULL:
                    seen_by_parsing.add(Ref(*arguments))
                elif piece.builds == INCREMENTAL:
                    in_branch.append(Ref(*arguments))
        return [ref for ref in dict.fromkeys(in_branch) if ref not in seen_by_parsing]

    def is_unfiltered(self) -> bool:
        """Return True if the query surely reads all its input on every run.

        A macro, a value that varies by run, or the clock in a condition may filter it. So does `where false`.
        """
        for _, words in self._tags:
            called = {word for word, following in pairwise(words) if following == "(" and word.isidentifier()}
            if called - _PLAIN_CALLS - _JINJA_KEYWORDS:
                return False
            is_config_call = words[:1] == ["config"]
            if not is_config_call and _VARIES_BY_RUN.intersection(words):
                return False
        first_condition = _CONDITION.search(self._sql)
        if first_condition and _CLOCK.search(self._sql, first_condition.end()):
            return False
        return not _NO_ROWS.search(self._sql)

    def reads_clock(self) -> bool:
        """Return True if the SQL reads the current date or time anywhere."""
        return bool(_CLOCK.search(self._sql))

    def find_shared_watermark(self) -> str | None:
        """Return the column whose one maximum over the model's whole table filters rows from several inputs, if any."""
        watermarks = list(_WATERMARK.finditer(self._sql))
        columns = {watermark["column"] for watermark in watermarks}
        if len(columns) != 1 or any(_may_be_per_input(watermark) for watermark in watermarks):
            return None
        if self._may_look_back() or not self._filters_several_inputs(watermarks):
            return None
        return watermarks[0]["column"]

    def _may_look_back(self) -> bool:
        """Return True if the incremental branch may move its watermark back, by arithmetic or through any call."""
        branch = [piece for piece in self._pieces if piece.builds == INCREMENTAL]
        has_call = any("(" in piece.text for piece in branch if piece.kind == "expression")
        return has_call or bool(_LOOKS_BACK.search(_simplify_sql(branch)))

    def _filters_several_inputs(self, watermarks: list[re.Match[str]]) -> bool:
        """Return True if the watermarks filter two inputs, an inner join of inputs, or a whole union."""
        inputs = {"<input>", *_IMPORT_CTE.findall(self._sql)}
        filtered_inputs = 0
        start = 0
        for watermark in watermarks:
            # A watermark is taken to filter the last `from` clause before it.
            from_clause = self._sql[start : watermark.start()].rpartition(" from ")[2]
            start = watermark.end()
            first_table = from_clause.partition(" ")[0]
            if first_table not in inputs:
                continue
            filtered_inputs += 1
            # An inner join drops a row whose partner is late, and the watermark then passes it by.
            if inputs.intersection(_INNER_JOIN.findall(from_clause)):
                return True
        return filtered_inputs > 1 or _has_closed_union(self._sql[: watermarks[0].start()])

    @cached_property
    def _sql(self) -> str:
        return _simplify_sql(self._pieces)


def _simplify_sql(pieces: list[Piece]) -> str:
    """Return the SQL in lower case with single spaces, without its comments and strings, and with no Jinja."""
    sql = "".join(map(_replace_jinja, pieces))
    return " ".join(remove_comments_and_strings(sql).lower().split())


def _replace_jinja(piece: Piece) -> str:
    """Return text as it is, a space for a statement, and `<this>`, `<input>` or `<value>` for an expression."""
    if piece.kind == "text":
        return piece.text
    if piece.kind == "statement":
        return " "
    if piece.text == "this":
        return " <this> "
    if _INPUT.match(piece.text):
        return " <input> "
    return " <value> "


def _may_be_per_input(watermark: re.Match[str]) -> bool:
    """Return True if the watermark's query filters or groups, takes a second maximum, or takes that of a `case`."""
    return bool(watermark["narrowed"]) or "max" in watermark["rest"] or "case " in watermark["column"]


def _has_closed_union(sql: str) -> bool:
    """Return True if the bracket around the last union has closed, so that a filter which follows is on all of it."""
    *before_last_union, after_last_union = _UNION.split(sql)
    if not before_last_union:
        return False
    depth = 0
    for character in after_last_union:
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
            if depth < 0:
                return True
    return False
