"""An unknown value never chooses in silence, and different code never gets an equal rendering."""

import pytest

from manifest_guard.sql.relations import UnreadableError
from tests.support.projects import broken, cases, changed, effects, macro
from tests.support.templates import WORLDS, fits, list_texts, render, render_plainly, summarise

PRELUDE = "{% set e = env_var('A') %}{% set q = run_query('q') %}{% set n = target.threads %}"
# This leaves `l` and `d` spoiled.
FILLED = "{% set l = [] %}{% set d = {} %}{% set view = d.keys() %}"
FILLED += "{% for row in q %}{% do l.append(row) %}{% do d.update({'a': row}) %}{% endfor %}"
FAILS = "{{ 1 / 0 }}"


def branch_on(condition, before=""):
    return f"{PRELUDE}{before}{{% if {condition} %}}yes{{% else %}}no{{% endif %}}"


@cases(
    ("condition", "before"),
    {
        "truth": ("e", ""),
        "the target": ("target.name == 'a'", ""),
        "the clock": ("run_started_at.hour > 1", ""),
        "the clock of a module": ("modules.datetime.date.today().day == 1", ""),
        "the clock of a date": ("modules.datetime.date(2020, 1, 1).today().day == 1", ""),
        "a flag that may not exist": ("flags.ANY is defined", ""),
        "a name that is not modelled": ("results is defined", ""),
        "is none": ("q[0] is none", ""),
        "pasted": ("e ~ e", ""),
        "a length": ("('a' ~ e) | length > 1", ""),
        "a slice": ("('a' ~ e)[1:]", ""),
        "a chain of comparisons": ("0 < n < 2", ""),
        "select with no test": ("[e ~ ''] | select | list", ""),
        "selectattr with no test": ("[{'a': e ~ ''}] | selectattr('a') | list", ""),
        "select of a spoiled list": ("[l] | select | list", FILLED),
        "sorted by two attributes": ("(l | sort(attribute='a,b'))[0].b == 'a'",
                                     "{% set l = [{'a': 1, 'b': e ~ ''}, {'a': 1, 'b': 'a'}] %}"),
        "the first of nothing": ("q | first is defined", ""),
        "the largest of nothing": ("q | max is defined", ""),
        "a default that is undefined": ("q.get('a', nothing) is defined", ""),
        "an unknown flag of default": ("'' | default('a', e ~ '')", ""),
        "keys that may be equal": ("{e: 1, 'a': 2} | length == 2", ""),
        "a key that may overwrite": ("d.a == 1", "{% set d = {'a': 1} %}{% do d.update({e: 2}) %}"),
        "a key after an unknown one": ("d | length == 2", "{% set d = {e: 1} %}{% do d.setdefault('a', 2) %}"),
        "a lone unknown key": ("{e: 1}.a is defined", ""),
        "keys given to dict": ("dict([(e, 1), ('a', 2)]) | length == 2", ""),
        "a set that is updated": ("s | length == 2", "{% set s = set(['a']) %}{% do s.update([e]) %}"),
        "a set that is reduced": ("s", "{% set s = set(['a']) %}{% do s.difference_update([e]) %}"),
        "a view of a spoiled mapping": ("view | length", FILLED),
        "a spoiled list, unpacked": ("ns.x", "{% set ns = namespace() %}{% set l = [0, 0] %}{% do l.insert(n, 1) %}"
                                            "{% for a, b, c in [l] %}{% set ns.x = a %}{% endfor %}"),
        "trimmed unknowns": ("(e ~ ' ' ~ e) | trim", ""),
        "stripped unknowns": ("(e ~ ',' ~ e).strip(',')", ""),
        "replaced across a hole": ("('a' ~ e) | replace('ab', '')", ""),
        "the text of an opaque loop": ("text", "{% set text %}{% for row in q %} a {% endfor %}{% endset %}"),
        "a comma of an opaque loop": ("',' in text", "{% set text %}{% for row in q %}a,{% endfor %}{% endset %}"),
        "an attribute named like a method": ("q.sort", ""),
        "a name of the context": ("context.get(e)", ""),
        "a part of a relation": ("ref('p').get(e)", ""),
        "a section of a config": ("config.get(e)", ""),
        "a statement in opaque code": ("load_result('r')", ""),
        "an attribute that we do not model": ("(1).real", ""),
    },
)  # fmt: skip
def test_both_branches_are_read(condition, before):
    assert list_texts(branch_on(condition, before)) == ["no", "yes"]


@cases(
    ("body", "condition"),
    {
        "append": ("{% do l.append(1) %}", "l"),
        "a method by subscript": ("{% do l['append'](1) %}", "l"),
        "a method that was bound before": ("{% do push(1) %}", "l"),
        "under another name": ("{% set other = l %}{% do other.append(1) %}", "l"),
        "in a list of its own": ("{% set other = [l] %}{% do other[0].append(1) %}", "l"),
        "as an item of an inner loop": ("{% for other in [l] %}{% do other.append(1) %}{% endfor %}", "l"),
        "under a name that hides another": ("{% with d = l %}{% do d.append(1) %}{% endwith %}", "l"),
        "chosen by an expression": ("{% do (none or l).append(1) %}", "l"),
        "inside a mapping": ("{% do d.get('l').append(1) %}", "l"),
        "by a macro": ("{% do grow(l) %}", "l"),
        "by a macro, inside a literal": ("{% do grow_first([l]) %}", "l"),
        "an attribute of a namespace": ("{% set ns.seen = true %}", "ns.seen"),
        "a new attribute of a namespace": ("{% set ns.new = true %}", "ns.new is defined"),
        "a new attribute, by a macro": ("{% do mark(ns) %}", "ns.new is defined"),
        "an iterator": ("{% do letters | list %}", "letters | list"),
    },
)
def test_what_an_opaque_loop_may_change_is_unknown(body, condition):
    macros = macro("grow", "{% do l.append(1) %}", "l") | macro("grow_first", "{% do l[0].append(1) %}", "l")
    macros |= macro("mark", "{% set ns.new = 1 %}", "ns")
    before = "{% set l = [] %}{% set push = l.append %}" if "push" in body else "{% set l = [] %}"
    before += "{% set d = {'l': l} %}{% set ns = namespace(seen=false) %}{% set letters = 'ab' | map('upper') %}"
    template = branch_on(condition, f"{before}{{% for row in q %}}{body}{{% endfor %}}")
    assert {text.lstrip("?") for text in list_texts(template, macros=macros)} == {"no", "yes"}


@pytest.mark.parametrize("code", ["{% for row in q %}@{% endfor %}", "{% do opaque() %}"])
@pytest.mark.parametrize("change", ["{% do var('l').append(1) %}", "{% set l = var('l') %}{% do l.append(1) %}"])
def test_a_var_that_opaque_code_changes_is_unknown(code, change):
    template = branch_on("var('l')", code.replace("@", change)) + "{{ var('other') }}"
    options = {"macros": macro("opaque", FAILS + change), "variables": {"l": [], "other": [1]}}
    assert list_texts(template, **options) == ["no[1]", "yes[1]"]


@cases(
    ("template", "texts"),
    {
        "a list that an opaque loop only reads": (
            "{% set kept = ['a'] %}{% set l = [] %}{% for row in q if row in kept %}{% do l.append(row) %}{% endfor %}"
            "{{ kept | join }}",
            ["a"],
        ),
        "another attribute of a namespace": (
            "{% set ns = namespace(a=1, b=2) %}{% for row in q %}{% set ns.a = 0 %}{% endfor %}{{ ns.b }}",
            ["2"],
        ),
        "a list that a filter sorts": ("{% set l = [e, 'a'] %}{% do l | sort %}{{ l | length }}", ["2"]),
        "a list of unknowns": ("{% for item in [e, n] %}<{{ item }}>{% endfor %}", ["<?><?>"]),
        "the values of a mapping": ("{{ {'a': e, 'b': 1}.b }}", ["1"]),
        "the text around a hole": ("{{ (' a ' ~ e ~ ' b ') | trim | upper | replace('B', 'c') }}", ["A ? c"]),
        "one condition met twice": ("{{ 'a' if e }}{{ 'b' if not e }}", ["a", "b"]),
        "values that exclude each other": ("{{ 'a' if e == 'a' }}{{ 'b' if e == 'b' }}", ["", "a", "b"]),
        "a text is no number": ("{{ 'a' if e == 1 or e is none }}", [""]),
        "a name like a placeholder": ("{{ 'img__url' | length }}", ["8"]),
        "the command is a build": ("{{ 'a' if flags.WHICH in ('run', 'build') }}", ["a"]),
        "a branch that raises": ("{{ exceptions.raise_compiler_error('no') if e }}a", ["a"]),
    },
)
def test_what_an_unknown_cannot_affect_stays_known(template, texts):
    assert list_texts(PRELUDE + template) == texts


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' if n }}{{ 'b' if n ~ '' }}",
        "{{ ('xa' ~ e).strip('a') }}.",
        "{{ ('a' ~ e) | replace('ab', 'x') }}",
        "{{ ('a' ~ e ~ 'a') | replace('a', 'x', 2) }}.",
    ],
)
def test_what_jinja_writes_fits_a_variant(template):
    rendering = render(PRELUDE + template)
    assert all(fits(render_plainly(PRELUDE + template, world), rendering) for world in WORLDS)


@pytest.mark.parametrize(
    "code",
    [
        FILLED + "{{ m(*l) }}",
        FILLED + "{{ m(**d) }}",
        "{{ m(*(e ~ '')) }}",
        "{% for x in [e, 'a'] %}{{ loop.changed(x) }}{% endfor %}",
        "{{ namespace({e: 1}).a }}",
        "{% set l = [] %}{% call missing() %}{% do l.append(1) %}{% endcall %}{{ l | length }}",
        "{% autoescape true %}{{ e }}{% endautoescape %}",
    ],
)
def test_code_that_cannot_be_followed_is_opaque_in_a_macro_and_unreadable_outside(code):
    macros = macro("m", "{{ varargs | length }}{{ kwargs | length }}") | macro("outer", PRELUDE + code)
    assert list_texts("a {{ outer() }}", macros=macros) == ["a ?"]
    with pytest.raises(UnreadableError):
        render(PRELUDE + code, macros=macros)


SWITCHES = "".join(f"{{% if env_var('S{number}') %}} s{number}{{% endif %}}" for number in range(12))


@cases(
    ("template", "old", "new"),
    {
        "the default of an env var": ("{{ env_var('A', @) }}", "'a'", "'b'"),
        "the default of a first item": ("{{ q | first | default(@) }}", "1", "2"),
        "the default of map": ("{{ [q] | map(attribute='a', default=@) | join }}", "1", "2"),
        "min and max": ("{{ [{'a': 1}] | @(attribute='a', case_sensitive=e) }}", "min", "max"),
        "the end of a long pattern": ("{{ modules.re.compile('a' * 300 ~ @).sub('', e) }}", "'a'", "'b'"),
        "a value and its text as conditions": ("{{ 'a' if @ }}", "n", "n ~ ''"),
        "a text in a list": ("{{ @ }}", "[e]", "'[' ~ e ~ ']'"),
        "where a text is trimmed": ("{{ @ }}", "('a' ~ e ~ 'b') | trim", "'a' ~ ((e ~ ' ') | trim) ~ 'b'"),
        "a change to a part of an unknown": ("{% do q.names.append(@) %}{{ q.names | join }}", "1", "2"),
        "a change through get": ("{% do q.get('a').append(@) %}{{ q.get('a') }}", "1", "2"),
        "a change by an unknown key": ("{% set d = {'a': []} %}{% do d[e].append(@) %}{{ d.a }}", "1", "2"),
        "a change after or": ("{% do (q or q).append(@) %}{{ q }}", "1", "2"),
        "a change to an unknown var": ("{% do var('l').append(@) %}{{ var('l') }}", "1", "2"),
        "a refused method": ("{{ @.encode().hex() }}", "'a'", "'b'"),
        "a method that does not exist": ("{{ @.missing() }}", "'a'", "'b'"),
        "space in an opaque loop": ("{% for row in q %}a@{{ row }}{% endfor %}", "", " "),
        "a comment in an opaque loop": ("{% for row in q %}-- a@{{ row }}{% endfor %}", "\n", " "),
        "a string of two lines in an opaque loop": ("{% for row in q %}'a\n@b'{% endfor %}", "", " "),
        "the else of an opaque loop": ("{% for row in q %}a@{% endfor %}", "{% else %}b", "b{% else %}"),
        "a value that an opaque loop reads": ("{% set x = @ %}{% for row in q %}{{ x }}{% endfor %}", "1", "2"),
        "space in a query's string": ("""{{ run_query("select 'a@b'") }}""", " ", "  "),
        "the condition of a query": ("{% if @ %}{% do run_query('delete') %}{% endif %}", "e", "not e"),
        "a guard that raises an error": ("{{ exceptions.raise_compiler_error('no') if @ }}a", "false", "e"),
        "the size of a column": ("{{ api.Column('a', 'varchar', @).data_type }}", "1", "2"),
        "a type that is translated": ("{{ @(e) }}", "api.Column.translate_type", "render"),
        "the parts of a relation": ("{{ ref('p').include(database=@) }}", "true", "false"),
        "text that moves between the branches of a sample": (
            SWITCHES + "@",
            "{% if e %}x{% endif %}{% if n %}{% endif %}",
            "{% if e %}{% endif %}{% if n %}x{% endif %}",
        ),
        "text that a sample never writes": (
            SWITCHES + "{% if e %}{% set x %}@{% endset %}{% endif %}{% if n %}{% else %}{{ x }}{% endif %}", "a", "b",
        ),
    },
)  # fmt: skip
def test_an_edit_changes_the_rendering(template, old, new):
    before, after = (render(PRELUDE + template.replace("@", part)) for part in (old, new))
    assert summarise(before) != summarise(after)


@pytest.mark.parametrize(
    "template",
    ["{% for row in q %}\n@a {{ row }}\n@{# note #}\n{% endfor %}", '{{ run_query("select 1\n@from t") }}'],
)
def test_indentation_changes_no_placeholder(template):
    assert render(PRELUDE + template.replace("@", "")) == render(PRELUDE + template.replace("@", "    "))


@cases(
    ("template", "name"),
    {
        "in an opaque loop": ("{% for row in q %}{{ edited() }}{% endfor %}", "edited"),
        "passed to an opaque call": ("{{ fails(edited) }}", "edited"),
        "by an unknown name": ("{{ context[e]() }}", "edited"),
        "by an unknown name in a package": ("{{ kit[e]() }}", "kit.edited"),
        "by subscript in an opaque loop": ("{% for row in q %}{{ kit[row]() }}{% endfor %}", "kit.edited"),
        "by an unknown dispatch": ("{{ adapter.dispatch(e)() }}", "default__edited"),
        "by name in an opaque loop": ("{% for row in q %}{{ adapter.dispatch(row)() }}{% endfor %}", "default__edited"),
        "by name in an opaque call": ("{{ routes('edited') }}", "default__edited"),
        "of a package, by its bare name": ("{{ edited() }}", "kit.edited"),
        "an override of is_incremental": ("{{ 'a' if is_incremental() }}", "is_incremental"),
    },
)
def test_an_edit_to_a_macro_that_is_not_run_changes_the_rendering(template, name):
    macros = macro("fails", FAILS, "given") | macro("routes", FAILS + "{{ adapter.dispatch(name)() }}", "name")
    before, after = (render(PRELUDE + template, macros=macros | macro(name, body)) for body in "ab")
    assert summarise(before) != summarise(after)


@pytest.mark.parametrize("code", ["{% for row in q %}@{% endfor %}", "{{ opaque() }}"])
@pytest.mark.parametrize("read", ["{{ config.get('meta') }}", "{{ model.config }}", "{{ graph.nodes }}"])
def test_an_entry_that_opaque_code_reads_changes_the_rendering(code, read):
    def render_with(meta):
        entry = {"name": "m", "config": {"meta": meta}}
        facts = {"graph": {"nodes": {"model.shop.m": entry}}}
        template = PRELUDE + code.replace("@", read)
        return summarise(render(template, macros=macro("opaque", FAILS + read), entry=entry, facts=facts))

    assert render_with({"a": 1}) == render_with({"a": 1}) != render_with({"a": 2})


def test_opaque_code_does_not_read_the_graph_through_a_namesake_in_another_package():
    macros = macro("kit.f", FAILS + "{{ adapter.dispatch('f', 'kit')() }}") | macro("kit.default__f")
    macros |= macro("other.f") | macro("other.default__f", "{{ graph.nodes }}")
    assert not render("{{ kit.f() }}", macros=macros).reads_graph


def test_a_sample_takes_each_branch_and_proves_nothing_of_what_is_not_read():
    rendering = render(SWITCHES + "{% if env_var('X') %}{% if not env_var('Y') %} inner{% endif %}{% endif %}")
    words = {word for variant in rendering.variants for word in variant.sql.split()}
    assert len(words) == 13
    assert rendering.is_sample and rendering.may_hide_reads and not rendering.unknowns


def test_a_sample_that_cannot_take_each_branch_is_opaque():
    chain = "".join(f"{{% elif env_var('S{number}') %}}s{number}" for number in range(20))
    assert render("{% if false %}" + chain + "{% endif %}").unknowns


def test_many_switches_do_not_hide_a_break():
    columns = "".join(f"{{% if env_var('S{number}') %}}, {number} as s{number}{{% endif %}}" for number in range(30))
    before = {"p": "select id, amount from @raw", "c": f"select amount {columns} from @p"}
    assert broken(changed(before, {"p": "select id from @raw"})) == [("c", "amount")]


def test_a_table_whose_name_is_edited_as_text_may_be_read():
    child = "select id from @p where id in (select amount from {{ ref('p') | lower }})"
    before = {"p": "select id, amount from @raw", "c": child}
    assert effects(changed(before, {"p": "select id, -amount as amount from @raw"}))["c"] != "none"


@pytest.mark.parametrize(
    ("template", "is_untaken"),
    [
        ("{{ 'a' if var('on') else amount }}", True),
        ("{% for name in var('names') %}amount{% endfor %}", True),
        ("{{ var('on') }}{{ 'a' if execute else 'amount' }}", False),
        ("{{ 'a' if 1 else 'amount' }}", False),
    ],
)
def test_a_branch_that_another_var_would_take_is_noted(template, is_untaken):
    assert bool(render(template, variables={"on": True, "names": []}).untaken) == is_untaken
