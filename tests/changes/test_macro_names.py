"""Which macro a name stands for, among namesakes, overrides and dispatch."""

import pytest

from tests.support.diffing import AUDIT, TIDES, altered, causes_of, change_of, describe_selection, entry


def macro_of(package, name, sql="1", calls=()):
    """Return a `macros` section with one macro. `calls` are the ids in its `depends_on`."""
    unique_id = f"macro.{package}.{name}"
    fields = {"unique_id": unique_id, "name": name, "package_name": package, "macro_sql": sql}
    return {unique_id: entry(AUDIT) | fields | {"depends_on": {"macros": list(calls)}}}


def with_macros(old, new, code, recorded=()):
    """Run `diff` after the macros `new` join or replace `old`. `tides` has this code and `recorded` macros."""
    shared = [(TIDES, "raw_code", code), (TIDES, "depends_on.macros", list(recorded))]
    return altered(("macros", "", old | new), before=[("macros", "", old)], shared=shared, only=[TIDES])


@pytest.mark.parametrize(("call", "causes"), [("run_query", ["shadowing-macro"]), ("watch.run_query", [])])
def test_a_package_s_macro_is_taken_for_dbt_s_own(call, causes):
    caller = macro_of("ferry", "audit", f"{{{{ {call}() }}}}", ["macro.watch.run_query"])
    outcome = with_macros(macro_of("dbt", "run_query") | caller, macro_of("watch", "run_query"), "", [AUDIT])
    assert (describe_selection(outcome, TIDES), causes_of(outcome, TIDES)) == ("macros", causes)


DISPATCHER = "{{ adapter.dispatch('star')() }}"
TWO_PACKAGES = {
    key: macro
    for package in ("one", "two")
    for name, sql in (("star", DISPATCHER), ("default__star", "1"), ("outer", f"{{{{ {package}.star() }}}}"))
    for key, macro in macro_of(package, name, sql).items()
}


@pytest.mark.parametrize(
    ("edited", "code", "expected"),
    [
        (("one", "default__star"), "{{ one.outer() }}", "missed"),
        (("two", "default__star"), "{{ one.outer() }}", "same"),
        (("two", "star"), "{{ one.outer() }}", "same"),
        (("two", "star"), "{{ one.star() }}", "same"),
        (("two", "star"), "{{ star() }}", "same"),
        (("ferry", "default__star"), "{{ one.star() }}", "missed"),
        (("shim", "duckdb__star"), "{{ one.star() }}", "missed"),
        (("ferry", "star"), "{{ one.star() }}", "same"),
        (("ferry", "star"), "{{ f(star) }}", "missed"),
        (("ferry", "star"), "{{ f(star=1) }} {{ x | star }} {{ star.x }} {{ 'star' }} star", "same"),
        (("ferry", "star"), "{% set star = 1 %}{{ star }}", "same"),
        (("ferry", "star"), "{% set sun, star = pair %}{{ star }}", "same"),
        (("ferry", "star"), "{% for sun, star in pairs %}{{ star }}{% endfor %}", "same"),
        (("ferry", "star"), "{% for sun in f(star) %}{% endfor %}", "missed"),
        (("ferry", "star"), "{% macro inner(star) %}{{ star }}{% endmacro %}", "same"),
        (("ferry", "star"), "{% macro inner(sun=star) %}{% endmacro %}", "missed"),
    ],
)
def test_a_name_means_one_package_s_macro(edited, code, expected):
    assert describe_selection(with_macros(TWO_PACKAGES, macro_of(*edited, "2"), code), TIDES) == expected


def test_a_macro_for_the_adapter_hides_the_default():
    old = TWO_PACKAGES | macro_of("one", "duckdb__star")
    assert (
        describe_selection(with_macros(old, macro_of("one", "default__star", "2"), "{{ one.star() }}"), TIDES) == "same"
    )


def test_an_override_that_is_removed():
    own = macro_of("dbt", "dateadd")
    sides = {"before": [("macros", "", own | macro_of("ferry", "dateadd"))], "only": [TIDES]}
    outcome = altered(("macros", "", own), shared=[(TIDES, "depends_on.macros", list(own))], **sides)
    assert describe_selection(outcome, TIDES) == "missed"


def test_files_are_named_with_forward_slashes():
    edits = (AUDIT, "macro_sql", "2"), (AUDIT, "original_file_path", "macros\\audit.sql")
    assert change_of(altered(*edits, only=[TIDES]), AUDIT).file == "macros/audit.sql"
    called = (TIDES, "depends_on.macros", [AUDIT]), (TIDES, "original_file_path", "models\\tides.sql")
    change = change_of(altered(*edits, shared=called, only=[TIDES]), TIDES)
    assert (change.file, change.reasons[0].file) == ("models/tides.sql", "macros/audit.sql")


def test_a_package_s_macro_that_dbt_has_no_namesake_of_shadows_nothing():
    caller = macro_of("ferry", "audit", "{{ own() }}", ["macro.watch.own"])
    outcome = with_macros(caller, macro_of("watch", "own"), "", [AUDIT])
    assert (describe_selection(outcome, TIDES), causes_of(outcome, TIDES)) == ("macros", [])


@pytest.mark.parametrize(("code", "expected"), [("{{ f(tool_3) }}", "missed"), ("{{ f(tool_30) }}", "same")])
def test_one_name_among_many_edited_macros(code, expected):
    edited = {key: macro for number in range(20) for key, macro in macro_of("ferry", f"tool_{number}").items()}
    assert describe_selection(with_macros({}, edited, code), TIDES) == expected


@pytest.mark.parametrize(("language", "expected"), [("sql", "missed"), ("python", "same")])
def test_python_calls_no_macro(language, expected):
    shared = [(TIDES, "raw_code", "{{ f(audit) }}"), (TIDES, "language", language)]
    assert describe_selection(altered((AUDIT, "macro_sql", "2"), shared=shared, only=[TIDES]), TIDES) == expected
