"""Properties of the plain renderer and of alignment. Those of the sandbox are in `tests/fuzz/templates.py`."""

import random

import pytest

from manifest_guard.sql.placeholders import STAND_IN_END, STAND_IN_START
from manifest_guard.sql.templates.alignment import find_fitting_variants, read_settings
from manifest_guard.sql.templates.plain import render_plain
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL, Rendering, Variant
from tests.support.templates import PARENTS, render

# fmt: off
PIECES = (
    "a", " ", "\n", "\r\n", "\r", "\t", "\xa0", "}}", "%}", "#}", "{ ", "'", "ref('p')", "{{ this }}", "{{- this -}}",
    "{{+ this }}", "{{ ref('p') }}", '{{-ref( "q" )}}', "{{ ref('shop', 'q') -}}", "{{ ref('other', 'q') }}",
    "{{ ref('p').name }}", "{{ config(a='}}', b={'c': {}}) }}", "{{ config() ~ 'a' }}", "{{ config(a=1)(2) if 0 }}",
    "{# {{ a }} #}", "{#- a -#}", "{#-#}", "{% raw %} a {% endraw %}", "{%- raw -%} {{ a }} {%- endraw -%}", "{{ 1 }}",
)
# fmt: on
VALUE, CODE, TYPE, RUN, VAR = "mg__value1__", "mg__code1__", "mg__type1__", "mg__run1__", "mg__value01__"
FILLERS = {
    VALUE: ("1", "-1.5", "db.tbl"),
    f"'{RUN}'": ("'a b'", "''"),
    CODE: ("", "x = (1 + y)", "f(a, from_)"),
    TYPE: ("int", "double precision", "numeric(1, 2)"),
}


def of(*texts):
    return Rendering(tuple(map(Variant, texts)))


def test_a_plain_template_gives_what_the_sandbox_gives():
    compared = 0
    for seed in range(600):
        rng = random.Random(seed)
        template = "{##}" + "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        if plain := render_plain(template, PARENTS):
            compared += 1
            assert plain == render(template), template
    assert compared > 200


def test_sql_fits_the_variant_that_it_was_made_from_and_no_longer_once_a_word_differs():
    for seed in range(300):
        rng = random.Random(seed)
        holes = rng.choices(list(FILLERS), k=rng.randint(0, 4))
        rendered = "select" + "".join(f" {hole} word{position}" for position, hole in enumerate(holes)) + " last"
        compiled = rendered
        for hole in holes:
            compiled = compiled.replace(hole, rng.choice(FILLERS[hole]), 1)
        compiled = compiled.replace(" word", rng.choice((" word", "\n  word", " /* note */ word", " -- note\nword")))
        rendering = of(rendered, rendered + " limit 1")
        assert list(find_fitting_variants(compiled, rendering)) == [Variant(rendered)], compiled
        word = rng.choice(["select", "last", *(f"word{position}" for position in range(len(holes)))])
        assert not find_fitting_variants(compiled.replace(word, "other"), rendering), compiled


@pytest.mark.parametrize(
    ("rendered", "compiled", "does_fit"),
    [
        (f"a > {VALUE}", "a > 1 and b", False),
        (f"a > {VAR}", "a > 1 and b", True),
        (f"a > {CODE}", "a > 1 and b", True),
        (f"a = '{VALUE}'", "a = 'x' or b = 'y'", False),
        (f"f({CODE}, b)", "f(g(a, b), b)", True),
        (f"{STAND_IN_START}x{STAND_IN_END} from t", "a, b from t", True),
        ("a = 'x y'", "a = 'x  y'", False),
    ],
)
def test_what_a_hole_may_hide(rendered, compiled, does_fit):
    assert bool(find_fitting_variants(compiled, of(rendered))) == does_fit


def test_settings_are_read_from_the_variant_that_leaves_least_to_its_holes():
    short = Variant(f"select {RUN}, {VALUE}", ((VAR, False),))
    long = Variant(f"select {RUN}, {VALUE} limit 1", ((VAR, True), (RUN, True), (IS_INCREMENTAL, True)))
    assert read_settings("select db, 2 limit 1", Rendering((short, long))) == {VALUE: "2", f"if {VAR}": True}
    assert read_settings("delete", Rendering((short, long))) is None
