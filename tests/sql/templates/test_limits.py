"""What a template cannot reach, and the limits that are counted. No limit of the system helps in these tests."""

import tracemalloc

import pytest

from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates import limits, sandbox
from tests.support.projects import cases, macro
from tests.support.templates import list_texts, render

# Each template would take over ten times this much, and most of them more than any machine has.
MOST_BYTES = 30_000_000
PRELUDE = "{% set text = 'a' * 1000000 %}{% set N = 10 ** 9 %}{% set ns = namespace(value='a') %}"
# It is small in memory, and has 2 ** 40 items when it is written out.
NESTED = "{% for _ in range(40) %}{% set ns.value = [ns.value, ns.value] %}{% endfor %}{% set nested = ns.value %}"
DEEP = "{% for _ in range(300) %}{% set ns.value = [ns.value] %}{% endfor %}"
ALIASES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{@: [*a{n}, *a{n}]}}\n" for n in range(40))


def measure_peak(template, **options):
    """Return the most memory that a template takes before it is stopped at a limit."""
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match=r"more than"):
            render(template, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(limits, "MOST_STEPS", 20_000)


@pytest.mark.parametrize(
    "expression",
    [
        *(f"'a'.{method}(N)" for method in ("ljust", "rjust", "center", "zfill")),
        "'a' | center(width=N)",
        "'\t'.expandtabs(N)",
        "'a' | indent(N, true)",
        "('\\r' * 1000) | indent(text, blank=true)",
        "[1] | batch(N, 0) | list",
        "[1] | slice(N) | list",
        "1 | round(-N)",
        "'a' * N",
        "N * [1]",
        "(1,) * N",
        "2 ** N",
        "10 ** (10 ** 100)",
        "(2 ** 4000) * (2 ** 4000) * (2 ** 4000)",
        "('f' * 100000) | int(base=16)",
        "range(N)",
        "range(10 ** 30)",
        "'%999999999s' % 1",
        "'%.999999999f' % 1",
        "'%------------999999999s' % 1",
        "'%0000000000000000999999999d' % 1",
        "'%*s' % (N, 1)",
        "'%((a))999999999s' % {'(a)': 1}",
        "('%(a)s' * 1000) % {'a': text}",
        "('%(a)s' * 1000) | format(a=text)",
        "['%999999999s'] | format(1)",
        "'{:999999999}'.format(1)",
        "'{:{}}'.format(1, N)",
        "'{0:{1}{1}{1}}'.format(1, 999)",
        "'{a:>999999999}'.format_map({'a': 1})",
        "('{0}' * 1000).format(text)",
        "modules.datetime.date(2020, 1, 1).strftime('%999Y' * 100000)",
        "text.replace('a', text)",
        "text | replace('', text)",
        "text | replace(new=text, old='a')",
        "(text ~ env_var('A')) | replace('a', text)",
        "text.translate({97: text})",
        "text.join(['a'] * 1000)",
        "([text] * 1000) | join",
        "[text] * 1000",
        "([text] * 1000) | tojson",
        "tojson([text] * 1000)",
        "range(1000) | list | tojson(indent=text)",
        "modules.itertools.product(range(1000), repeat=20) | list",
        "modules.itertools.permutations(range(10000)) | list",
        "zip(*([range(10000)] * 10000)) | list",
        "modules.re.sub('a', text, text)",
        "modules.re.compile('a').sub(text, text)",
        "modules.re.sub('(.+)', '\\\\1' * 1000, text)",
        "modules.re.findall('(?=(.*))', text)",
        "modules.re.split('(?=(.*))', string=text)",
        "modules.re.finditer('()' * 500, text[:30000]) | list",
        "modules.re.match('a(.*)', text).group(*([1] * 1000))",
        "modules.re.match('a(.*)', text).expand('\\\\1' * 1000)",
        "modules.re.match('(?:(?:a?){10000}){10000}', '')",
        "modules.re.match('(?:' ~ '()' * 100 ~ 'a)*', text)",
        "modules.re.compile(text)",
        f"fromyaml('{ALIASES.replace('@', '<<')}')",
        f"fromyaml('{ALIASES.replace('@', 'x')}')",
        "fromyaml('&a [*a]')",
    ],
    ids=lambda expression: expression[:50],
)
def test_a_huge_value_is_refused_before_it_is_made(expression, few_steps):
    assert measure_peak(f"{PRELUDE}{{{{ {expression} }}}}") < MOST_BYTES


@pytest.mark.parametrize(
    "expression",
    [
        "nested",
        "nested | upper",
        "nested | tojson",
        "toyaml(nested)",
        "'%s' % [nested]",
        "nested == nested[:]",
        "target.get(nested)",
        "[1] | join(attribute=nested)",
        "api.Column(nested, 'a') ~ ''",
        "run_query(nested)",
    ],
)
def test_a_list_that_holds_another_many_times_is_never_written_out(expression, monkeypatch):
    monkeypatch.setattr(limits, "MOST_STEPS", 6000)
    assert measure_peak(f"{PRELUDE}{NESTED}{{{{ {expression} }}}}") < MOST_BYTES


def test_an_entry_is_not_written_out_with_what_a_template_has_put_in_it():
    template = PRELUDE + NESTED + "{% do model.config.update({'a': nested}) %}{{ missing(config) }}"
    assert list_texts(template) == ["?"]


def test_json_is_indented_once_for_each_level():
    assert measure_peak(PRELUDE + DEEP + "{{ ns.value | tojson(indent=4000) }}") < MOST_BYTES


@cases(
    ("before", "turn"),
    {
        "pasting doubles a text": ("", "{% set ns.value = ns.value ~ ns.value %}"),
        "adding doubles a text": ("", "{% set ns.value = ns.value + ns.value %}"),
        "a block doubles a text": ("", "{% set ns.value %}{{ ns.value }}{{ ns.value }}{% endset %}"),
        "adding doubles a list": ("{% set ns.value = [1] %}", "{% set ns.value = ns.value + ns.value %}"),
        "extend doubles a list": ("{% do kept.append(1) %}", "{% do kept.extend(kept) %}"),
        "squares": ("{% set ns.value = 3 %}", "{% set ns.value = ns.value * ns.value %}"),
        "copies of a text": ("", "{% do kept.append(text[1:]) %}"),
        "parts of a text": ("{% set text = ',' ~ text %}", "{% do kept.append(text.partition(',')) %}"),
        "groups of a match": ("{% set match = modules.re.match('a(.*)', text) %}", "{% do kept.append(match[1]) %}"),
        "a range, again and again": ("{% set numbers = range(20000) %}", "{% do kept.extend(numbers) %}"),
        "arguments": ("{% set numbers = range(20000) | list %}", "{% do kept.append(cycler(*numbers)) %}"),
        "parsed JSON": ("{% set json = '[[' ~ '[],' * 5000 ~ '1]]' %}", "{% do kept.append(fromjson(json)) %}"),
        "filled batches": ("", "{% do kept.append([1] | batch(100000, 0) | list) %}"),
        "a long literal": ("", "{% do kept.append([" + "[]," * 100 + "]) %}"),
        "trimmed holes": ("{% set holes = env_var('A') %}", "{% do kept.append((text ~ holes) | trim) %}"),
        "output": ("", "{{ text }}"),
        "names of relations": ("", "{% do kept.append(api.Relation.create(text, 'b', 'c')) %}"),
    },
)
def test_a_value_that_grows_with_each_turn_is_stopped(before, turn, monkeypatch):
    monkeypatch.setattr(limits, "MOST_STEPS", 40_000)
    template = f"{PRELUDE}{{% set kept = [] %}}{before}{{% for _ in range(15000) %}}{turn}{{% endfor %}}"
    assert measure_peak(template) < MOST_BYTES


def test_constants_are_not_computed_as_a_template_compiles():
    tracemalloc.start()
    try:
        assert list_texts("{% if false %}{{ 'a' * 10 ** 9 }}{{ 'a' | center(10 ** 9) }}{% endif %}") == [""]
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()


def test_nested_comparisons_do_not_double_the_code():
    assert list_texts("{{ " + "0 <= (" * 25 + "1" + ") <= 2" * 25 + " }}") == ["True"]


@cases(
    ("template", "reason"),
    {
        "turns": ("{% for a in range(400) %}{% for b in range(400) %}{% endfor %}{% endfor %}", "20,000 steps"),
        "a growing list": ("{% set l = [1] %}{% for x in l %}{% do l.append(1) %}{% endfor %}", "steps"),
        "passes share the steps": ("{{ 1 if env_var('A') }}{% for a in range(10000) %}{% endfor %}", "steps"),
        "text that is rendered": ("{{ render('{{ 1 }}' * 10000) }}", "steps"),
        "macros": ("{{ again() }}", "nested more than 60 deep"),
        "a macro of the template": ("{% macro own() %}{{ own() }}{% endmacro %}{{ own() }}", "nested too deeply"),
        "a var that reads itself": ("{{ var('v') }}", "nested too deeply|steps"),
        "loops": ("{% for a in [1] %}" * 21 + "{% endfor %}" * 21, "could not be followed"),
        "brackets": ("{{ " + "(" * 2000 + ")" * 2000 + " }}", "could not be parsed"),
    },
)  # fmt: skip
def test_code_that_never_ends_is_stopped(template, reason, few_steps):
    with pytest.raises(UnreadableError, match=reason):
        render(template, macros=macro("again", "{{ again() }}"), variables={"v": "{{ var('v') }}"})


@pytest.mark.parametrize(
    ("template", "most"),
    [
        ("{{ ('a' * 1000000 ~ 'a' * (@ - 1000000)) | length }}", limits.LONGEST_TEXT),
        ("{{ range(@) | length }}", limits.MOST_ITEMS),
    ],
)
def test_a_value_may_be_as_large_as_its_limit(template, most):
    assert list_texts(template.replace("@", str(most))) == [str(most)]
    with pytest.raises(UnreadableError, match="makes a value of more than"):
        render(template.replace("@", str(most + 1)))


def test_a_macro_that_is_too_long_is_opaque():
    assert list_texts("{{ long() }}", macros=macro("long", "a" * limits.LONGEST_TEMPLATE)) == ["?"]


def test_a_full_cache_of_templates_is_emptied(monkeypatch):
    template = "{{ 'a' if var('on') else 'b' }}"
    first = render(template, variables={"on": True})
    monkeypatch.setattr(sandbox, "_MOST_CACHED_CHARACTERS", 0)
    assert render(template, variables={"on": True}) == first


@pytest.mark.parametrize(
    "code",
    [
        "{{ env_var('SECRET') }}",
        "{{ ''.__class__ }}",
        "{{ '' | attr('__class__') }}",
        "{{ ''['__class__'] }}",
        "{{ '{0.__class__}'.format('') }}",
        "{{ '{a.__class__}'.format_map({'a': ''}) }}",
        "{{ ('{0.__class__}' | attr('format'))('') }}",
        "{{ ref.__globals__ }}{{ ref._function }}{{ ref.call }}{{ ref.member }}",
        "{{ ref('p')._warehouse }}{{ adapter.get_columns_in_relation(ref('p'))[0]._warehouse }}",
        "{{ [ref] | map(attribute='_function') | list }}",
        "{{ namespace().values }}{{ cycler.__init__ }}{{ joiner().__init__ }}",
        "{{ self._TemplateReference__context }}{{ self }}",
        "{% for x in [1] %}{{ loop._iterator }}{{ loop.__class__ }}{% endfor %}",
        "{{ ([1] | map('string')).gi_frame }}",
        "{{ modules.os.environ }}{{ modules.re.enum }}{{ modules.datetime.sys }}",
        "{{ fromyaml('!!python/name:os.environ') }}",
        "{% include 'secret.txt' %}",
        "{% import 'secret.txt' as secret %}{{ secret }}",
        "{% extends 'secret.txt' %}",
        "{{ write('a') }}",
    ],
)
def test_nothing_outside_the_template_can_be_read(code, monkeypatch, tmp_path):
    monkeypatch.setenv("SECRET", "hidden")
    (tmp_path / "secret.txt").write_text("hidden")
    [text] = list_texts("{{ outer() }}", macros=macro("outer", code))
    assert text.replace("?", "") in ("", "None", "[Undefined]")
    assert [path.name for path in tmp_path.iterdir()] == ["secret.txt"]


@pytest.mark.parametrize("ending", ["", "{{ 1 / 0 }}", "{{ 'a' * 10 ** 9 }}"])
def test_a_template_cannot_change_what_the_next_one_reads(ending):
    variables, entry = {"names": ["a"]}, {"config": {"meta": {"a": 1}}}
    template = "{% do var('names').append('b') %}{% do config.get('meta').clear() %}" + ending
    try:
        render(template, variables=variables, entry=entry)
    except UnreadableError:
        assert ending
    assert (variables, entry) == ({"names": ["a"]}, {"config": {"meta": {"a": 1}}})
