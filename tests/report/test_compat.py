"""What `compat` claims."""

from tests.support.samples import SAMPLES

ONLY_LOADING = "Only loading was checked. Before an environment moves to v2, run v2's own `dbt parse` on the project."


def lines(guard, **samples):
    return guard("compat", *(f"{name}={SAMPLES / sample}" for name, sample in samples.items())).out.splitlines()


def test_an_order_that_repeats_the_arguments_is_left_out(guard):
    assert lines(guard, prod="clean", staging="clean", dev="clean")[3:] == ["", ONLY_LOADING]


def test_an_order_that_tells_something_is_given(guard):
    assert lines(guard, prod="clean", dev="v2")[2:] == [
        "",
        "Order of moving to v2: 1. dev (done)   2. prod (next)",
        ONLY_LOADING,
    ]
    assert lines(guard, prod="broken", dev="clean")[-2] == "Order of moving to v2: 1. dev (blocked)   2. prod"


def test_nothing_follows_the_grid_once_all_have_moved(guard):
    assert len(lines(guard, prod="v2", dev="v2")) == 2
