"""An argument that a newcomer may well type gets the command that was meant."""

import pytest

from tests.support.checkout import checkout


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("inspect models/marts/fct_sales.sql", "--select path:models/marts/fct_sales.sql"),
        ("diff main", "use --base main"),
    ],
)
def test_the_error_says_what_to_type(guard, words, advice):
    checkout()
    run = guard(*words.split())
    assert (run.code, advice in run.err) == (2, True), run.err
