"""Names, values and lines that are too long are cut or wrapped, and keep what tells them apart."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text

from manifest_guard.changes.wording import describe_old_and_new
from manifest_guard.report.diff.text import WIDTH, wrap
from manifest_guard.results.changes import Reason
from manifest_guard.words import short_name, shorten_around_difference, shorten_distinctly

WORDS = st.text("ab_一", max_size=90)


@given(WORDS, WORDS)
def test_cut_texts_still_differ(start, end):
    for cut in (shorten_around_difference, shorten_distinctly):
        one, other = cut([f"{start}X{end}", f"{start}Y{end}"], 30)
        assert one != other
        assert max(len(one), len(other)) <= 30


def test_a_long_name_keeps_both_its_ends():
    assert short_name(f"model.shop.{'a' * 70}") == "a" * 70
    assert short_name(f"test.shop.{'a' * 50}{'b' * 21}.0123456789") == f"{'a' * 45}...a{'b' * 21}"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (None, None, "null in one manifest, absent from the other"),
        (None, "é", 'unset -> "é"'),
        ("a" * 28, "b", f'"{"a" * 28}" -> "b"'),
        ("a" * 29, "b", f'"{"a" * 26}... -> "b"'),
        (f"{'a' * 40}1", f"{'a' * 40}2", '...aaaaaaaaaa1" -> ...aaaaaaaaaa2"'),
        (f"1{'a' * 40}", f"2{'a' * 40}", '"1aaaaaaaaaa... -> "2aaaaaaaaaa...'),
        ([1], [1, 2], "[1] -> [1, 2]"),
        (list(range(12)), list(range(11)), "loses 11"),
        (list(range(12)), list(range(3, 13)), "gains 12, loses 0, 1 and 1 more"),
        (list(range(12)), [*range(11), 99], "11 -> 99"),
        (list(range(12)), [*range(10), 11, 10], "...7, 8, 9, 10, 11] -> ...7, 8, 9, 11, 10]"),
        ("Keyword(key='a', value=1)", "x", 'an expression -> "x"'),
        ("Keyword(key='a', value=1)", "Keyword(key='a', value=2)", "another expression"),
    ],
)
def test_values_are_cut_where_they_differ(old, new, shown):
    assert describe_old_and_new(Reason(None, ("config", "key"), old, new)) == shown


@given(st.lists(st.sampled_from(["word", " ", "; ", "  (", "一" * 30, "x" * 130]), max_size=30), st.integers(0, 60))
def test_wrapping_loses_nothing_and_fits(pieces, indent):
    text = "".join(pieces)
    lines = wrap(Text(text), indent)
    assert all(line.cell_len <= WIDTH for line in lines)
    assert "".join(line.plain for line in lines).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    ("text", "most", "lines"),
    [
        ("a" * 120, 1, ["a" * 120]),
        ("a" * 121, 1, [f"{'a' * 117}..."]),
        ("a" * 121, 2, ["a" * 120, "  a"]),
        (f"{'a' * 120} b", 2, ["a" * 120, "  b"]),
        (f"{'a' * 90}; b {'c' * 30}", 2, [f"{'a' * 90}; b", f"  {'c' * 30}"]),
        (f"{'a' * 70}; b {'c' * 50}", 2, [f"{'a' * 70}; b", f"  {'c' * 50}"]),
    ],
)
def test_where_a_line_breaks(text, most, lines):
    assert [line.plain for line in wrap(Text(text), 2, most)] == lines


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        ("a" * 90, ["a" * 90, f"  (c {'d' * 50})"]),
        ("a" * 70, [f"{'a' * 70}  (c", f"  {'d' * 50})"]),
    ],
)
def test_remarks_stay_together_if_the_line_is_full_enough(words, lines):
    remarks = f"  (c {'d' * 50})"
    assert [line.plain for line in wrap(Text(words + remarks), 2, tail=len(remarks))] == lines
