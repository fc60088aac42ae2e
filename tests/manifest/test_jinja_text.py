import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard.manifest.jinja import FULL, INCREMENTAL, find_incremental_branches, pieces, pieces_by_build


@pytest.mark.parametrize(
    ("template", "branches"),
    [
        ("a {% if is_incremental() %} b {{ this }} {% endif %} c", ["b {{ this }}"]),
        ("{%- if is_incremental( ) -%}\r\n\tb {#- why -#} c {%+ else +%} d {% endif %}", ["bc"]),
        ("{% if not is_incremental() %} a {% elif x %} b {% else %} c {% endif %}", ["{% elif x %} b", "c"]),
        ("{% if x %} a {% elif(dbt.is_incremental() and y) %} b {% else %} c {% endif %}", ["b"]),
        ("{% if is_incremental() or x %} a {% endif %}", []),
        ("{% if is_incremental() == false %} a {% else %} b {% endif %}", ["b"]),
        ("{% set later = is_incremental() %}{% if later %} a {% endif %}", ["a"]),
        ("{% set later = is_incremental() %}{% if x %}{% set later = y %}{% endif %}{% if later %}a{% endif %}", []),
        ("{{ 'a' if is_incremental() else 'b' }}", ["{{ 'a' }}"]),
        ("{% if not is_incremental() %}{% for x in y %} a {% else %} b {% endfor %}{% endif %}", []),
        ("{# {% if is_incremental() %} a {% endif %} #}", []),
        ("{% raw %}{% if is_incremental() %} a {% endif %}{% endraw %}", []),
        ("{{ config(post_hook='{% if is_incremental() %} a {% endif %}') }}", []),
        ("{% if is_incremental() %}{{ f({'a': {'}}': 1}}) }}{% endif %}", ["{{ f({'a': {'}}': 1}}) }}"]),
        ("{% if my_package.is_incremental() %} a {% endif %}", []),
    ],
)
def test_incremental_branches(template, branches):
    assert find_incremental_branches(template) == branches


CONDITIONS = st.recursive(
    st.sampled_from(["is_incremental()", "x", "y", "'is_incremental() %}' == x"]),
    lambda inner: st.one_of(
        inner.map("not {}".format),
        inner.map("({})".format),
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner),
    ),
    max_leaves=4,
)
NOISE = ["", "{# {% endif %} ' #}", "{% raw %}{% else %}{{ {% endraw %}", "{{ '{% endif %}' }}", " it's "]
# A body is a list of noise and of if-statements, each a list of (condition, body) and the body of its else.
BODIES = st.recursive(
    st.lists(st.sampled_from(NOISE), max_size=2),
    lambda body: st.lists(st.tuples(st.lists(st.tuples(CONDITIONS, body), min_size=1, max_size=2), body), max_size=2),
    max_leaves=6,
)


def written(body, guards, marks):
    """The template for `body`. `marks` gets the conditions under which each numbered mark is printed."""
    marks.append(guards)
    text = f"<{len(marks) - 1}>"
    for item in body:
        if isinstance(item, str):
            text += item
            continue
        passed = list(guards)
        for number, (condition, inner) in enumerate(item[0]):
            text += f"{{%- {'elif' if number else 'if'} {condition} %}}" + written(inner, [*passed, condition], marks)
            passed.append(f"not ({condition})")
        text += "{% else -%}" + written(item[1], passed, marks) + "{%endif%}"
    return text


@given(BODIES)
def test_text_that_can_run_in_a_build_is_never_left_out_of_it(body):
    marks = []
    found = {
        int(mark): piece.builds
        for piece in pieces_by_build(written(body, [], marks))
        for mark in re.findall(r"<(\d+)>", piece.text)
    }
    assert sorted(found) == list(range(len(marks)))
    for (mark, guards), build in itertools.product(enumerate(marks), (FULL, INCREMENTAL)):
        names = {"is_incremental": (build == INCREMENTAL).__bool__}
        worlds = [names | {"x": x, "y": y} for x in (0, 1) for y in (0, 1)]
        runs = any(all(eval(guard, world) for guard in guards) for world in worlds)
        exact = not any("x" in guard or "y" in guard for guard in guards)
        assert bool(found[mark] & build) == runs if exact else found[mark] & build or not runs


@given(st.lists(st.sampled_from([*"{}%#'\"\\-() ", "if ", "else", "endif", "raw", "set a=", "is_incremental()"])))
def test_any_text_is_read_and_nothing_is_invented(parts):
    template = "".join(parts)
    assert all(piece.text in template for piece in pieces(template))
    assert all(find_incremental_branches(template))


@pytest.mark.parametrize("unit", ["{{", "{{ '", "{#", "{% raw %}", "{% if is_incremental() %}", "not (", "\\'", " "])
def test_long_repetitive_input_finishes(unit):
    flood = unit * 30_000
    branches = find_incremental_branches(f"{{% if is_incremental() %}} a {{% endif %}}{{% if {flood} %}}{flood}")
    assert branches[0] == "a"
