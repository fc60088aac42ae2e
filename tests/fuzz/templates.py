"""Random Jinja, and three properties of its rendering. `tests.fuzz.sql` runs them."""

import re
from contextlib import suppress

from manifest_guard.sql.relations import UnreadableError
from tests.support.templates import WORLDS, fits, render, render_plainly, summarise

# fmt: off
_KNOWN = {
    "text": ("x", "y", "'a'", "'b'", "''", "' B,a'", "ns.text"),
    "number": ("0", "1", "2", "ns.count"),
    "truth": ("true", "false", "none", "missing is defined"),
    "list": ("items", "items", "others", "[]", "['a', 'b']"),
    "mapping": ("pairs", "pairs", "{}", "{'a': 'b'}"),
}
_UNKNOWN = {
    "text": ("env_var('A')", "env_var('A')", "env_var('B', 'a')", "target.name"),
    "number": ("run_started_at.hour", "target.threads"),
    "list": ("run_query('q')", "env_var('B').split(',')"),
}
# Each `<kind>` is filled with another expression of that kind, so that most templates run to their end.
_FORMS = {
    "text": (
        "<text> ~ <text>", "<text> + <text>", "<number> ~ ''", "<number> | string", "<text> | upper", "<text> | trim",
        "<text>.lower()", "<text>.strip('a')", "<text>.rstrip()", "<text> | replace('ab', 'b')", "<text>[:1]",
        "<text> | replace(<text>, <text>)", "<text> | replace('a', '')", "<list> | join(<text>)", "'-'.join(<list>)",
        "<list> | first | default('a')", "<list> | last | default('b')", "<list>[<number>] | default('a')",
        "<mapping>.get(<text>, 'a')", "<mapping>[<text>] | default('b')", "<mapping>.a | default('b')",
        "<text> or <text>", "<text> and <text>", "<text> if <truth> else <text>", "<text> | default('a', true)",
        "<text> | default('b', <truth>)", "'%s-%s' % (<text>, <number>)", "'{}{}'.format(<text>, <text>)",
        "'%3s' | format(<text>)", "<text> * <number>", "m(<text>)", "m(b=<text>)", "m(*<list>[:2])", "<list> | string",
        "tojson(<list>)", "modules.re.sub('a+', 'b', <text>)", "<list> | max | default('a')", "<text> | title",
        "<text> | indent(2, true)", "<truth> | string",
    ),
    "number": (
        "<list> | length", "<text> | length", "<mapping> | length", "<number> + <number>", "<number> * <number>",
        "<text> | int", "<list>.count(<text>)", "<text>.find('a')", "<number> if <truth> else <number>",
        "set(<list>) | length", "<list> | map('length') | sum", "keys | length",
    ),
    "truth": (
        "<text>", "<text>", "<list>", "<number>", "<mapping>", "not <truth>", "<truth> and <truth>",
        "<truth> or <truth>", "<text> == <text>", "<text> != <text>", "<text> == 'a'", "<text> < <text>",
        "<number> < <number> <= <number>", "<text> in <list>", "<text> not in <text>", "<text> in <mapping>",
        "<list> == <list>", "<text> is none", "<text> is string", "<number> is odd", "<list> | first is defined",
        "<text>.startswith('a')", "<text> is in <list>", "<number> is string", "modules.re.match('a', <text>) is none",
    ),
    "list": (
        "[<text>]", "[<text>, <text>]", "<list> + <list>", "<list>[1:]", "<list> | sort", "<list> | unique | list",
        "<list> | reverse | list", "<list> | select | list", "<list> | reject('eq', <text>) | list",
        "<list> | map('upper') | list", "<text>.split(',')", "<text> | list", "<mapping> | list", "keys | list",
        "<mapping>.values() | list", "range(<number>) | map('string') | list", "<list> or <list>",
        "[<mapping>] | selectattr('a') | map(attribute='a') | list", "<list> if <truth> else <list>",
        "[<mapping>] | map(attribute='b', default='a') | list", "zip(<list>, <list>) | map('first') | list",
    ),
    "mapping": (
        "{<text>: <text>}", "{'a': <text>, <text>: 'b'}", "dict(a=<text>)", "dict(zip(<list>, <list>))",
        "dict(<mapping>, b=<text>)", "dict(**<mapping>)",
    ),
}
# `<body>` is further statements. No loop has a comma at its end, which our placeholder for it would keep.
_STATEMENTS = (
    "a", " b\n", "{# note #}", "{% raw %}{{ x }}{% endraw %}", "{{ <text> }}", "{{- <text> -}}", "{{ <number> }}",
    "{{ <list> }}", "{{ <truth> }}", "{% set x = <text> %}", "{% set y = <text> %}", "{% set others = <list> %}",
    "{% set ns.text = <text> %}", "{% set ns.count = ns.count + 1 %}", "{% set x, y = (<list> + ['a', 'b'])[:2] %}",
    "{% do items.append(<text>) %}", "{% do others.append(<text>) %}", "{% do items.extend(<list>) %}",
    "{% do (<list>).insert(0, 'b') %}", "{% do pairs.update(<mapping>) %}", "{% do pairs.setdefault(<text>, 'a') %}",
    "{% do pairs.pop(<text>, '') %}", "{% do items.sort() %}", "{% set y %}<body>{% endset %}",
    "{% filter upper %}<body>{% endfilter %}", "{% with others = <list> %}<body>{% endwith %}",
    "{% if <truth> %}<body>{% endif %}", "{%- if <truth> %}<body>{% else -%}<body>{% endif %}",
    "{% if <truth> %}a{% elif <truth> %}<body>{% else %}b{% endif %}",
    "{% for x in <list> | list %}<body>{% endfor %}",
    "{% for x in <list> | list if <truth> %}{{ loop.index }}<body>{% else %}e{% endfor %}",
    "{% for others in [items, others] %}<body>{% endfor %}",
    "{% for x, y in <mapping> | dictsort %}<body>{% endfor %}",
    "{% for x in <list> | list %}{% if <truth> %}{% break %}{% endif %}<body>{% endfor %}",
)
# fmt: on
_PRELUDE = (
    "{% set x = 'a' %}{% set y = '' %}{% set items = [] %}{% set others = ['b'] %}{% set pairs = {} %}"
    "{% set keys = pairs.keys() %}{% set ns = namespace(text='', count=0) %}"
)
_MACRO = "{% macro m(a=1, b=2) %}{{ a }}{% if b %}:{{ b }}{% endif %}{% endmacro %}"
# This shows what the statements have changed.
_EPILOGUE = "|{{ items | length }}|{{ others | join }}|{{ pairs | length }}|{{ 'T' if y }}|{{ ns.text }}{{ ns.count }}"
_SLOT = re.compile(r"<(text|number|truth|list|mapping|body)>")
# fmt: off
_SWAPS = {
    "'a'": "'b'", "'b'": "'a'", "'A'": "'B'", "0": "1", "1": "2", "2": "1", "x": "y", "y": "x", "items": "others",
    "others": "items", "==": "!=", "and": "or", "or": "and", "not": "", "first": "last", "last": "first",
    "upper": "lower", "select": "reject", "true": "false", "max": "min", "trim": "string", "rstrip": "lstrip", "a": "b",
}
# fmt: on


def _fill(rng, form, depth, atoms):
    """Return a form with random Jinja in each of its slots."""

    def make(slot):
        kind = slot[1]
        if kind == "body":
            return make_statements(rng, depth - 1, atoms)
        if depth <= 0 or rng.random() < 0.35:
            return f"({rng.choice(atoms[kind])})"
        return f"({_fill(rng, rng.choice(_FORMS[kind]), depth - 1, atoms)})"

    return _SLOT.sub(make, form)


def make_statements(rng, depth=2, atoms=_KNOWN):
    """Return one to three random statements."""
    forms = [form for form in _STATEMENTS if depth > 0 or "<body>" not in form]
    return "".join(_fill(rng, rng.choice(forms), depth, atoms) for _ in range(rng.randint(1, 3)))


def _make_uncertain_statements(rng):
    return make_statements(rng, 2, {kind: atoms + _UNKNOWN.get(kind, ()) for kind, atoms in _KNOWN.items()})


def _render(statements):
    return render(_PRELUDE + statements + _EPILOGUE, macros={"m": _MACRO})


def _render_in_each_world(statements):
    return [render_plainly(_MACRO + _PRELUDE + statements + _EPILOGUE, world) for world in WORLDS]


def known(rng):
    """Check that where every value is known, our text is Jinja2's."""
    statements = make_statements(rng)
    expected = render_plainly(_MACRO + _PRELUDE + statements + _EPILOGUE)
    if expected is not None:
        assert [variant.sql for variant in _render(statements).variants] == [expected], statements


def unknown(rng):
    """Check that whatever Jinja2 writes with real values fits one of our variants."""
    statements = _make_uncertain_statements(rng)
    with suppress(UnreadableError):
        rendering = _render(statements)
        for world, text in zip(WORLDS, _render_in_each_world(statements), strict=True):
            assert text is None or rendering.is_sample or fits(text, rendering), (statements, world, text)


def edited(rng):
    """Check that if an edit leaves our rendering as it was, it changes nothing that Jinja2 writes either."""
    before = _make_uncertain_statements(rng)
    words = [word for word in re.finditer(r"'\w'|\w+|==", before) if word[0] in _SWAPS]
    if not words:
        return
    word = rng.choice(words)
    after = before[: word.start()] + _SWAPS[word[0]] + before[word.end() :]
    with suppress(UnreadableError):
        if summarise(_render(before)) == summarise(_render(after)):
            for old, new in zip(_render_in_each_world(before), _render_in_each_world(after), strict=True):
                assert old == new or None in (old, new), (before, after, old, new)
