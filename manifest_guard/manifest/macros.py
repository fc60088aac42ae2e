"""The macro index: which macro a name means, which macros call which, and what a template reads.

`depends_on` is not enough for this. It leaves out the macros that are passed as values, and dbt v2 leaves out many
more. So the index also reads each macro's text, and only when a question needs it. Nothing here runs Jinja.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from manifest_guard.manifest.graph import Edges, invert_edges
from manifest_guard.manifest.jinja import pieces, tokens

TemplateInput = Literal["warehouse", "graph", "own entry", "model", "target", "this", "clock", "run", "env_var", "var"]
"""Something outside its own text that a template can read."""

# The one place that says how each input shows in Jinja. A pattern that starts with a plain word is the quicker one.
_INPUT_PATTERNS: dict[TemplateInput, re.Pattern[str]] = {
    "warehouse": re.compile(
        r"\b(?:run_query|load_result|load_relation|load_cached_relation|get_columns_in_\w+)\b|\bstatement\s*\("
        r"|\badapter\s*\.\s*(?!dispatch|quote|type\b)\w"
    ),
    # The project's other nodes.
    "graph": re.compile(r"\b(?:graph|selected_resources)\b"),
    # A field of the node's own entry, such as `config.get('x')` or `model.tags`.
    "own entry": re.compile(r"\b(?:config|model)\s*[.\[]"),
    # The bare word may pass that entry on, but is more often a parameter, as in every generic test.
    "model": re.compile(r"model(?<!\wmodel)\b"),
    "target": re.compile(r"target(?<!\wtarget)\s*[.\[]"),
    "this": re.compile(r"this(?<!\wthis)\b"),
    # `dbt_date.now()` and `dbt_date.today()` only write SQL.
    "clock": re.compile(
        r"run_started_at\b|invocation_id\b|date(?<!dbt_date)(?:time)?\s*\.\s*(?:now|today|utcnow)\s*\("
    ),
    # Anything that can make two runs of one project compile to different SQL, on one kind of warehouse.
    "run": re.compile(
        r"\b(?:is_incremental|run_started_at|invocation_id|modules\.datetime|this\s*\.|target\s*\.\s*(?!type))"
    ),
    "env_var": re.compile(r"env_var\s*\("),
    # `var` is called, or is given another name.
    "var": re.compile(r"var(?<!\wvar)(?:\s*[(.]|(?<== var)\b|(?<==var)\b)"),
}
OUTSIDE_MANIFEST: frozenset[TemplateInput] = frozenset(("warehouse", "graph"))
"""The inputs that other nodes change, so that SQL which was compiled from them goes out of date."""

WORD = re.compile(r"\w+")
_CALL = re.compile(r"\b(\w+)\s*\(")
_DISPATCH = re.compile(r"""\bdispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)""")


class Macro(NamedTuple):
    """What is kept of one macro's entry."""

    name: str
    package: str
    file: str
    sql: str
    macros: list[str]
    """The ids of the macros that `depends_on` says it calls."""


class MacroSummary(NamedTuple):
    """A macro taken together with all the macros that it may call."""

    inputs: frozenset[TemplateInput]
    digest: int
    """A hash of their text, which differs whenever one of them is edited."""


def reads_input(jinja: str, template_input: TemplateInput) -> bool:
    """Return True if this Jinja reads the input itself, without following any macro."""
    return _INPUT_PATTERNS[template_input].search(jinja) is not None


def query_tags(template: str) -> list[str]:
    """Return the text of each tag of a template but `config()`, whose arguments and hooks are no part of the query."""
    return [piece.text for piece in pieces(template) if piece.kind != "text" and not piece.text.startswith("config(")]


def jinja_of(template: str) -> str:
    """Return what stands between the delimiters of a template's tags, a tag on each line."""
    return "\n".join(piece.text for piece in pieces(template) if piece.kind != "text")


class MacroIndex:
    """One manifest's macros, by name and by who calls whom.

    Calls are followed in two ways. `find_callers` resolves each name as dbt does, to say which nodes an edit reaches.
    The `may_` methods also follow every namesake in any package, since a proof must not miss a call.
    """

    def __init__(
        self,
        macros: Mapping[str, Macro],
        project: str,
        adapters: Sequence[str],
        former: Mapping[str, Macro] | None = None,
    ) -> None:
        """`adapters` are the project's adapter and then any that it builds on.

        `former` are the state's macros. One that is gone is still resolved, as its removal changes what a name means.
        """
        self.macros = macros
        self.project = project
        self.adapter = adapters[0]
        self.built_in_packages = (*(f"dbt_{adapter}" for adapter in adapters), "dbt")
        self._prefixes = (*adapters, "default")
        self._with_former = {**former, **macros} if former else macros
        self._resolved_calls: dict[str, set[str]] = {}
        self._possible_calls: dict[str, set[str]] = {}
        self._own_summaries: dict[str, MacroSummary] = {}
        self._inputs_read: dict[int, frozenset[TemplateInput]] = {}
        self._summaries: dict[str, MacroSummary] = {}
        self._readers: dict[TemplateInput, Collection[str]] = {}

    # The macros of the project and its packages, by name. The text of dbt's own is the engine's business.

    def is_built_in(self, unique_id: str) -> bool:
        """Return True for a macro of dbt itself or of the adapter."""
        return self._with_former[unique_id].package in self.built_in_packages

    @cached_property
    def packages(self) -> set[str]:
        """The names of the project and of its packages, as far as they have macros."""
        return {package for namesakes in self._own_by_name.values() for package in namesakes}

    def find(self, name: str, *packages: str) -> str | None:
        """Return the id of the macro with this name in the first of these packages that has one."""
        namesakes = self._own_by_name.get(name, {})
        return next((namesakes[package] for package in packages if package in namesakes), None)

    def find_implementations(self, name: str) -> list[str]:
        """Return the macros of any package to which `name` may be dispatched on this adapter."""
        return [key for prefix in self._prefixes for key in self._own_by_name.get(f"{prefix}__{name}", {}).values()]

    def find_namesakes(self, names: Iterable[str]) -> list[str]:
        """Return the macros of any package that have one of these names, or to which one may be dispatched."""
        found: set[str] = set()
        for name in names:
            found.update(self._own_by_name.get(name, {}).values(), self.find_implementations(name))
        return sorted(found)

    def has_materialization(self, name: str) -> bool:
        """Return True if the project or a package defines this materialization."""
        return any(f"materialization_{name}_{prefix}" in self._own_by_name for prefix in self._prefixes)

    @cached_property
    def overrides(self) -> list[str]:
        """The macros that dbt calls in place of its own. A package's namesake is one only if dispatch leads to it."""
        built_in = [macro for macro in self.macros.values() if macro.package in self.built_in_packages]
        built_in_names = {macro.name for macro in built_in}
        called_by_dbt = {key for macro in built_in for key in macro.macros}
        found = []
        for name, namesakes in self._own_by_name.items():
            prefix, _, dispatched_name = name.partition("__")
            is_dispatched = prefix in self._prefixes and dispatched_name in built_in_names
            if not is_dispatched and name not in built_in_names:
                continue
            for package, key in namesakes.items():
                # v2 records no calls. There, a package with no dispatcher of its own can only serve another's.
                may_be_searched = not called_by_dbt and is_dispatched and not self.find(dispatched_name, package)
                if package == self.project or key in called_by_dbt or may_be_searched:
                    found.append(key)
        return found

    @cached_property
    def _own_by_name(self) -> dict[str, dict[str, str]]:
        return _by_name_and_package((key, macro) for key, macro in self.macros.items() if not self.is_built_in(key))

    # The one macro that dbt runs for a name, its own included.

    def find_in_namespace(self, name: str, namespace: str) -> str | None:
        """Return the macro that `namespace.name` means. The namespace `dbt` holds the adapter's macros too."""
        packages = self.built_in_packages if namespace == "dbt" else [namespace]
        return next((key for key in self._resolve_in(name, packages) if key in self.macros), None)

    def find_in_context(self, name: str, package: str) -> str | None:
        """Return the macro that a bare name means while a node of that package is rendered."""
        return self.find(name, package, self.project) or self.find_in_namespace(name, "dbt")

    def dispatch(
        self, name: str, namespace: str | None, package: str, search_orders: Mapping[str, Sequence[str]] | None
    ) -> str | None:
        """Return the implementation that `adapter.dispatch` gives a node of that package, or None if in doubt.

        `search_orders` is the project's `dispatch` config, or None if that is not known.
        """
        names = [f"{prefix}__{name}" for prefix in self._prefixes]
        if namespace is None or (namespace != "dbt" and namespace not in (*self.packages, *(search_orders or ()))):
            return next(filter(None, (self.find_in_context(prefixed, package) for prefixed in names)), None)
        order = (search_orders or {}).get(namespace) or (self.project, namespace)
        if search_orders is None:
            # A package that implements the macro, and has no dispatcher of its own for it, may be in the search order.
            others = {self.macros[key].package for key in self.find_implementations(name)}.difference(order)
            if any(not self.find(name, other) for other in others):
                return None
        found = (self.find_in_namespace(prefixed, searched) for searched in order for prefixed in names)
        return next(filter(None, found), None)

    # What a name means to dbt. Each answer ends with today's macro, after any former ones that would have prevailed.

    def resolve(self, name: str, package: str) -> list[str]:
        """Return what a bare name means in code of that package. In a package, it depends on whose model is running."""
        found = self._resolve_in(name, [self.project, *self.built_in_packages])
        if package == self.project:
            return found
        return [*self._resolve_in(name, [package]), *found]

    def resolve_materialization(self, materialized: str) -> list[str]:
        """Return the macro of a materialization. One for the adapter prevails, and dbt's own over a package's."""
        found: list[str] = []
        for prefix in self._prefixes:
            name = f"materialization_{materialized}_{prefix}"
            found += self._resolve_in(name, [self.project, *self.built_in_packages, *self._by_name.get(name, ())])
            if any(key in self.macros for key in found):
                break
        return found

    def resolve_template(self, template: str, package: str) -> list[str]:
        """Return the macros that a template of that package calls or passes on."""
        return self.resolve_words([tokens(piece.text) for piece in pieces(template) if piece.kind != "text"], package)

    def resolve_words(self, tags: Sequence[Sequence[str]], package: str) -> list[str]:
        """Return the macros that some tags of that package call or pass on. Each tag is given as its words."""
        local_names = {name for words in tags for name in _names_bound_by(words)}
        reads_context = any("context" in words for words in tags)  # `context['name']` is a macro too.
        found: list[str] = []
        for words in tags:
            padded = ["", "", *words, ""]
            for holder, before, word, after in zip(padded, padded[1:], padded[2:], padded[3:], strict=False):
                name = word.strip("'\"") if reads_context else word
                is_keyword_or_filter = after == "=" or before == "|"
                if name not in self._by_name or is_keyword_or_filter:
                    continue
                is_namespace = after == "." and name == word
                if before == ".":
                    found += self._resolve_in(name, self.built_in_packages if holder == "dbt" else [holder])
                elif name not in local_names and not is_namespace:
                    found += self.resolve(name, package)
        return list(dict.fromkeys(found))

    def find_callers(self, starts: Iterable[str]) -> dict[str, str | None]:
        """Return the starts and the macros that lead to them, nearest first, each with the one that it calls."""
        origins: dict[str, str | None] = dict.fromkeys(starts)
        queue = list(origins)
        for callee in queue:
            name = self._with_former[callee].name
            for word in dict.fromkeys((callee, name, name.partition("__")[2])):
                for caller in self._mentions.get(word, ()):
                    if caller not in origins and callee in self._resolve_calls_of(caller):
                        origins[caller] = callee
                        queue.append(caller)
        return origins

    def list_calls(self, macro_id: str) -> set[str]:
        """Return the macros that this one calls itself."""
        return self._resolve_calls_of(macro_id).intersection(self.macros) - {macro_id}

    def find_readers(self, template_input: TemplateInput) -> Collection[str]:
        """Return the macros of the project and its packages that read an input, and those that lead to one."""
        if template_input not in self._readers:
            readers = []
            for key, macro in self._with_former.items():
                # The first search only spares most macros the cutting into tags.
                is_likely = not self.is_built_in(key) and reads_input(macro.sql, template_input)
                if is_likely and reads_input(jinja_of(macro.sql), template_input):
                    readers.append(key)
            self._readers[template_input] = self.find_callers(readers).keys()
        return self._readers[template_input]

    def _resolve_in(self, name: str, packages: Iterable[str]) -> list[str]:
        namesakes = self._by_name.get(name, {})
        return self._up_to_first_present(namesakes.get(package) for package in packages)

    def _up_to_first_present(self, candidates: Iterable[str | None]) -> list[str]:
        found = []
        for key in filter(None, candidates):
            found.append(key)
            if key in self.macros:
                break
        return found

    def _resolve_calls_of(self, key: str) -> set[str]:
        if key not in self._resolved_calls:
            macro = self.macros[key]
            calls = set(macro.macros)
            if self._needs_reading(macro):
                calls.update(self.resolve_template(macro.sql, macro.package))
            for name in {macro.name, *_DISPATCH.findall(macro.sql)}:
                calls.update(self._resolve_dispatch(macro, name))
            self._resolved_calls[key] = calls
        return self._resolved_calls[key]

    def _resolve_dispatch(self, caller: Macro, name: str) -> Iterator[str]:
        """Yield the implementations to which a macro's dispatch of `name` leads, beyond those that it records."""
        names = [f"{prefix}__{name}" for prefix in self._prefixes]
        homes = self.built_in_packages if caller.package in self.built_in_packages else (caller.package,)
        candidates = (self._by_name.get(each, {}).get(home) for home in (self.project, *homes) for each in names)
        found = self._up_to_first_present(candidates)
        if any(key.rpartition(".")[2] in names for key in caller.macros):
            yield from (key for key in found if key not in self.macros)
            return
        yield from found
        # The project's search order may name a package that only adds to another's macros, and has none so named.
        dispatchers = {self.project, *homes, *self.built_in_packages, *self._by_name.get(name, ())}
        for each in names:
            yield from (key for package, key in self._by_name.get(each, {}).items() if package not in dispatchers)

    def _needs_reading(self, macro: Macro) -> bool:
        """Return False for one of dbt's own macros in a manifest that records calls, where the record is enough."""
        return macro.package not in self.built_in_packages or not self._records_calls

    @cached_property
    def _records_calls(self) -> bool:
        return any(macro.macros for macro in self.macros.values())

    @cached_property
    def _by_name(self) -> dict[str, dict[str, str]]:
        return _by_name_and_package(self._with_former.items())

    @cached_property
    def _mentions(self) -> Edges:
        """For each macro's name or id, the macros that hold that word. Only those are read closely."""
        names = {*self._by_name, *(name.partition("__")[2] for name in self._by_name)}

        def find_mentioned(macro: Macro) -> set[str]:
            mentioned = {macro.name, *macro.macros}
            if self._needs_reading(macro):
                mentioned |= names.intersection(WORD.findall(macro.sql))
            return mentioned

        return invert_edges((key, find_mentioned(macro)) for key, macro in self.macros.items())

    # What a template may do, itself or through any macro of the project or a package.

    def may_read(self, template: str, recorded: Iterable[str] = ()) -> frozenset[TemplateInput]:
        """Return every input that a template may read. `recorded` are more macros that are known to run with it."""
        recorded = tuple(recorded)
        question = hash((template, recorded))  # Each step of a `diff` asks again. The text itself would take memory.
        if question not in self._inputs_read:
            tags = query_tags(template)
            inputs = _find_inputs("\n".join(tags))
            for key in self._may_call(tags, self.project, recorded):
                inputs |= self.summarise(key).inputs
            self._inputs_read[question] = inputs
        return self._inputs_read[question]

    def may_run_text(self, template: str, recorded: Iterable[str] = ()) -> str:
        """Return a template followed by the text of every macro that it may call."""
        keys = self._may_reach(self._may_call(query_tags(template), self.project, recorded))
        return "\n".join([template, *(self.macros[key].sql for key in keys)])

    def may_run_words(self, template: str) -> frozenset[str]:
        """Return the words, in lower case, of a template and of every macro that it may call."""
        return frozenset(WORD.findall(self.may_run_text(template).lower()))

    def summarise(self, key: str) -> MacroSummary:
        """Return the inputs and the digest of a macro together with all that it may call."""
        if key not in self._summaries:
            parts = [self._own_summaries[each] for each in self._may_reach([key])]
            inputs = frozenset(template_input for part in parts for template_input in part.inputs)
            self._summaries[key] = MacroSummary(inputs, hash(frozenset(part.digest for part in parts)))
        return self._summaries[key]

    def _may_reach(self, starts: Iterable[str]) -> list[str]:
        """Return the starts and all the macros that they may lead to, reading each the first time that it is met."""
        queue = sorted(starts)
        seen = set(queue)
        for key in queue:
            if key not in self._possible_calls:
                self._read_macro(key)
            queue += sorted(self._possible_calls[key] - seen)
            seen |= self._possible_calls[key]
        return queue

    def _read_macro(self, key: str) -> None:
        macro = self.macros[key]
        tags = query_tags(macro.sql)
        # Line endings and Jinja's comments change nothing that a macro gives.
        parts = tuple((piece.kind, piece.text) for piece in pieces(macro.sql.replace("\r\n", "\n").strip()))
        self._own_summaries[key] = MacroSummary(_find_inputs("\n".join(tags)), hash((key, parts or macro.sql)))
        self._possible_calls[key] = self._may_call(tags, macro.package, macro.macros)

    def _may_call(self, tags: Sequence[str], package: str, recorded: Iterable[str]) -> set[str]:
        """Return the macros that are recorded, that the tags resolve to, or that share a name with one they call."""
        jinja = "\n".join(tags)
        keys = set(recorded)
        for name in {*_CALL.findall(jinja), *_DISPATCH.findall(jinja)}:
            keys.update(self._own_by_name.get(name, {}).values(), self.find_implementations(name))
        if not self._own_by_name.keys().isdisjoint(WORD.findall(jinja)):
            keys.update(self.resolve_words([tokens(tag) for tag in tags], package))
        return {key for key in keys if key in self.macros and not self.is_built_in(key)}


def _find_inputs(jinja: str) -> frozenset[TemplateInput]:
    return frozenset(template_input for template_input, pattern in _INPUT_PATTERNS.items() if pattern.search(jinja))


def _by_name_and_package(macros: Iterable[tuple[str, Macro]]) -> dict[str, dict[str, str]]:
    by_name: dict[str, dict[str, str]] = {}
    for key, macro in macros:
        by_name.setdefault(macro.name, {})[macro.package] = key
    return by_name


def _names_bound_by(words: Sequence[str]) -> Sequence[str]:
    """Return the names to which a statement gives a meaning of its own, hiding any macro of that name."""
    if not words:
        return ()
    if words[0] in ("macro", "test", "materialization", "snapshot"):
        return [word for before, word in pairwise(words) if before != "="]
    end = {"set": "=", "for": "in"}.get(words[0])
    if end is None:
        return ()
    if end in words:
        return words[1 : words.index(end)]
    return words[1:2]
