"""Arguments for a set of nodes select that set, whatever the names."""

import random
import shlex
import subprocess
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifest_guard.selection.evaluation import Evaluation, SelectionContext
from manifest_guard.selection.exact import build_exact_arguments
from manifest_guard.selection.patterns import TextIndex, v2_matches
from manifest_guard.selection.syntax import NOTHING, Arguments
from tests.fuzz import selectors as fuzz_selectors
from tests.support.synthetic_graphs import Synthetic

ENGINES = ("1.7", "1.12", "2.0.0a4")
CLASHING = ["shop", "kit", "a,b", "a+b", "a b", "a+", "v1"]
NAMES = st.text("ab_-. *?[]@$'é", min_size=1, max_size=3) | st.sampled_from(CLASHING)


@st.composite
def projects(draw):
    """Draw a project with awkward names, and a set of its nodes to select."""
    project = Synthetic()
    possible_parents = []
    for name in draw(st.lists(NAMES, min_size=2, max_size=30, unique=True)):
        kind = draw(st.sampled_from(["model", "model", "model", "source", "test", "seed"]))
        parents = []
        if possible_parents and kind != "source":
            parents = draw(st.lists(st.sampled_from(possible_parents), max_size=2, unique=True))
        folders = draw(st.lists(NAMES, max_size=2))
        package = draw(st.sampled_from(["shop", "shop", "kit"]))
        version = None
        if kind == "model":
            version = draw(st.sampled_from([None, None, 1]))
        unique_id = project.add(kind, name, folders, parents, package, version)
        if kind != "test":
            possible_parents.append(unique_id)
    return project, draw(st.sets(st.sampled_from(sorted(project.nodes))))


@settings(max_examples=40)
@given(projects(), st.sampled_from(ENGINES), st.sampled_from(["eager", "cautious", "buildable", "empty"]))
def test_any_set_is_named_exactly_whatever_the_projects_mode(drawn, engine, mode):
    project, wanted = drawn
    graph = project.graph(engine)
    context = SelectionContext(indirect_selection=mode)
    arguments = build_exact_arguments(graph, wanted, "build").arguments
    assert Evaluation(graph, arguments, context).selected == wanted
    assert " ".join(arguments.words()).split() == shlex.split(arguments.quoted()) == arguments.words()

    models = {unique_id for unique_id in wanted if unique_id.startswith("model.")}
    selected = Evaluation(graph, build_exact_arguments(graph, models, "run").arguments, context).selected
    assert {unique_id for unique_id in selected if not unique_id.startswith("test.")} == models


@pytest.mark.parametrize("engine", ENGINES)
def test_a_model_is_told_from_a_folder_of_its_name(engine):
    project = Synthetic()
    orders = project.add("model", "orders", ["marts"])
    project.add("model", "history", ["marts", "orders"])
    selection = build_exact_arguments(project.graph(engine), [orders], "run")
    assert selection.arguments.quoted() == "--select fqn:shop.marts.orders,file:orders.sql"


@pytest.mark.parametrize("engine", ENGINES)
def test_names_that_differ_in_one_awkward_character_are_told_apart(engine):
    project = Synthetic()
    unique_ids = [project.add(kind, f"a{mark}b") for mark in " ,+-_.*?[]@$" for kind in ("model", "source")]
    graph = project.graph(engine)
    assert [build_exact_arguments(graph, [unique_id], "build").selected for unique_id in unique_ids] == [
        {unique_id} for unique_id in unique_ids
    ]


def test_a_refresh_leaves_out_what_cannot_be_named_and_a_build_takes_more():
    project = Synthetic()
    one, other = project.add("model", "a\tb"), project.add("model", "a b")
    graph = project.graph("1.12")
    assert build_exact_arguments(graph, [one], "run") == (Arguments([NOTHING]), set())
    assert build_exact_arguments(graph, [one], "build").selected == {one, other}


def test_tests_of_one_name_are_told_apart_by_their_parents():
    project = Synthetic()
    first = project.add("test", "not_null_a_b_c", parents=[project.add("model", "a")])
    twin = project.add("test", "twin", parents=[project.add("model", "a_b")])
    project.entry(twin).update(project.entry(first), depends_on=project.entry(twin)["depends_on"])
    assert build_exact_arguments(project.graph("1.12"), [first], "build").selected == {first}


def test_a_shell_hands_on_the_words_as_they_are():
    project = Synthetic()
    unique_ids = [
        project.add("model", name) for name in ("a b", "a'b", "a$b", "a;b", "a_b", "a`b", 'a"b', "a,b", "a!b")
    ]
    arguments = build_exact_arguments(project.graph("1.12"), unique_ids[:4] + unique_ids[5:], "run").arguments
    for script in (f"printf '%s\\n' {arguments.quoted()}", "printf '%s\\n' $(cat)"):
        done = subprocess.run(["sh", "-c", script], input=" ".join(arguments.words()), capture_output=True, text=True)
        assert done.stdout.splitlines() == arguments.words()


@pytest.mark.parametrize(("share", "most_bytes"), [(1, 40), (0.5, 100_000)])
def test_five_thousand_models_fit_on_a_command_line(share, most_bytes):
    rng = random.Random(0)
    project = Synthetic()
    models = []
    for number in range(5000):
        parents = rng.sample(models[-200:], min(2, number))
        models.append(project.add("model", f"int_orders_by_region_{number}", [f"area_{number % 40}"], parents))
    wanted = set(rng.sample(models, int(5000 * share)))
    selection = build_exact_arguments(project.graph("1.12"), wanted, "build")
    assert selection.selected == wanted
    assert selection.arguments.length() <= most_bytes + len("--indirect-selection eager")


@given(st.lists(st.text("ab._", max_size=8), max_size=8), st.text("ab._*?[]!", max_size=8))
def test_the_index_loses_no_match(texts, pattern):
    index = TextIndex({text: text for text in texts})
    matches = {text for text in texts if fnmatchcase(text, pattern) or v2_matches(pattern, text)}
    # After 30 scans the index answers in another way, so this tries both.
    assert all(matches <= set(index.candidates(pattern)) for _ in range(32))


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("models/*", "models/a/b.sql", True),
        ("models/**/b.sql", "models/b.sql", True),
        ("models/**/b.sql", "models/a/ab.sql", False),
        ("a**", "ab", False),
        ("a[", "a[", False),
        ("a[!b-d]", "ae", True),
        ("a[]]", "a]", True),
        ("*a" * 40 + "b", "a" * 200, False),
    ],
)
def test_wildcards_of_v2(pattern, text, matches):
    assert v2_matches(pattern, text) is matches


def test_any_selection_is_answered_or_refused_plainly():
    outcomes = [fuzz_selectors.run_case(seed) for seed in range(300)]
    assert 50 < sum(outcomes) < 250
