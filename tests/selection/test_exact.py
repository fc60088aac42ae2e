"""Arguments for a set of nodes select that set, whatever the names."""

import random
import re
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
from tests.support.projects import cases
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
        ("a/**b", "a/b", False),
        ("a/***/b", "a/b", False),
        ("a/**", "a/b/c", True),
        ("a/**/b", "a/c/d/b", True),
        ("a[!]", "a!", False),
        ("a[b-d]", "ac", True),
        ("a[b-d]", "a-", False),
        ("a[bd]", "ac", False),
        ("a[b]", "aX", False),
        ("a[!b]", "aX", True),
        ("a[c-b]", "ab", False),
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


V1, V2 = ENGINES[1:]


def like(name, kind="model", folders=(), package="shop", file="same.sql"):
    return kind, name, folders, package, file


@pytest.mark.parametrize("kind", ["exposure", "metric", "semantic_model", "saved_query"])
def test_a_type_with_a_method_of_its_own_is_named_by_it(kind):
    project = Synthetic()
    wanted = project.add(kind, "daily")
    assert build_exact_arguments(project.graph(V1), [wanted], "build").arguments.select == [f"{kind}:shop.daily+"]


IN_ITS_FOLDER = like("history", folders=["orders"])


@cases(
    ("engine", "wanted", "rival", "word"),
    {
        "a wildcard stands for a space": (V1, like("a b"), like("other"), "fqn:shop.a?b"),
        "the file tells it": (V1, like("a b", file="a b.sql"), like("a_b"), "fqn:shop.a?b,file:a?b.sql"),
        "the type tells it": (V1, like("a"), like("a", "seed"), "fqn:shop.a,resource_type:model"),
        "the package tells it": (
            V1,
            like("a", package="my$shop"),
            like("a", folders=["my$shop"], package="kit"),
            "fqn:my?shop.a,package:my?shop",
        ),
        "a class for its last letter rules out a folder": (V1, like("orders"), IN_ITS_FOLDER, "fqn:shop.order[s]"),
        "v2 takes the unique id": (V2, like("orders"), IN_ITS_FOLDER, "fqn:model.shop.orders"),
        "v2 tells fqns that are alike by the unique id": (
            V2,
            like("a b", folders=["c"]),
            like("c.a b"),
            "fqn:model.shop.a?b",
        ),
        "a sign is a class of one": (V1, like("a$b"), like("a_b"), "fqn:shop.a[$]b"),
        "a space is what is not visible": (V1, like("a b"), like("a_b"), "fqn:shop.a[!!-~]b"),
        "so is a control character": (V1, like("a\ab"), like("a_b"), "fqn:shop.a[!!-~]b"),
        "a comma is in a short range": (V1, like("a,b"), like("a_b"), "fqn:shop.a[*--]b"),
        "an exclamation mark would negate its class": (V1, like("a!b"), like("a_b"), "fqn:shop.a[!#-~]b"),
        "a plus needs no operator on v1": (V1, like("a+b"), like("a_b"), "fqn:shop.a[+]b"),
        "a plus needs an operator on v2": (V2, like("a+b"), like("a_b"), "0+fqn:shop.a[+]b"),
        "another sign needs none on v2": (V2, like("a$b"), like("a_b"), "fqn:shop.a[$]b"),
        "a dot would split a source's name": (
            V1,
            like("a.b", "source"),
            like("a_b", "source"),
            "source:shop.raw.a[!0-~-]b",
        ),
        "two classes leave only the dot": (
            V1,
            like("a.b", "source"),
            like("a$b", "source"),
            "source:shop.raw.a[!0-~-]b,source:shop.raw.a[--/]b,file:same.sql,resource_type:source,package:shop",
        ),
        "two classes leave only the comma": (
            V1,
            like("a,b$"),
            like("a+b$"),
            "fqn:shop.a[*--]b[$],fqn:shop.a[!*+-]b[$],file:same.sql,resource_type:model,package:shop",
        ),
    },
)
def test_a_node_is_told_from_its_like(engine, wanted, rival, word):
    project = Synthetic()
    for kind, name, folders, package, file in (wanted, rival):
        project.entry(project.add(kind, name, folders, package=package))["original_file_path"] = f"models/{file}"
    assert build_exact_arguments(project.graph(engine), project.nodes[:1], "run") == (
        Arguments([word]),
        set(project.nodes[:1]),
    )


def spelt(project, wanted, engine=V1):
    """Return the arguments for a build of these nodes, less the mode if it is eager."""
    selection = build_exact_arguments(project.graph(engine), wanted, "build")
    assert selection.selected == set(wanted)
    return " ".join(selection.arguments.words()[1:]).removesuffix(" --indirect-selection eager")


def chain(project, *names):
    made = []
    for name in names:
        made.append(project.add("model", name, parents=made[-1:]))
    return made


@cases(
    ("names", "words"),
    {
        "one plus stands for all generations": ("abcd", "fqn:shop.a+"),
        "no plus goes above a node that is left out": ("ab", "fqn:shop.a fqn:shop.b"),
        "a plus begins below a node that is left out": ("acd", "fqn:shop.a fqn:shop.c+"),
    },
)
@pytest.mark.parametrize("engine", ENGINES)
def test_in_a_chain(engine, names, words):
    project = Synthetic()
    chain(project, *"abcd")
    assert spelt(project, [f"model.shop.{name}" for name in names], engine) == words


def test_an_intersection_takes_no_plus():
    project = Synthetic()
    orders = project.add("model", "orders")
    below = project.add("model", "below", parents=[orders])
    project.add("model", "history", ["orders"])
    assert spelt(project, [orders, below]) == "fqn:shop.orders,file:orders.sql fqn:shop.below+"


def test_a_test_that_comes_with_its_model_is_not_named():
    project = Synthetic()
    top, _ = chain(project, "top", "below")
    assert spelt(project, [top, project.add("test", "t", parents=[top])]) == "fqn:shop.top"


def test_one_unwanted_test_among_many_is_excluded():
    project = Synthetic()
    top = project.add("model", "top")
    tests = [project.add("test", name, parents=[top]) for name in "tuvw"]
    assert spelt(project, [top, *tests[1:]]) == "fqn:shop.top --exclude fqn:shop.t+"


@pytest.mark.parametrize(("engine", "words"), [("1.7", "fqn:shop.b fqn:shop.c"), (V1, "fqn:shop.b+")])
def test_many_unwanted_tests_switch_to_the_empty_mode_with_a_plus_only_where_it_works(engine, words):
    project = Synthetic()
    top = project.add("model", "a")
    for name in "tuvw":
        project.add("test", name, parents=[top])
    assert spelt(project, [top, *chain(project, "b", "c")], engine) == f"fqn:shop.a {words} --indirect-selection empty"


def crowded(count=21):
    """Return a project with that many models to build, and one to leave alone."""
    project = Synthetic()
    project.add("model", "left_out")
    return project, [project.add("model", f"m{number:02}") for number in range(count)]


@pytest.mark.parametrize(("count", "word"), [(20, "fqn:shop.m00+"), (21, "m00")])
def test_past_twenty_nodes_a_bare_name_is_enough(count, word):
    assert spelt(*crowded(count)).split()[0] == word


def spelt_in_a_crowd(add):
    """Return the words for the nodes that `add` returns, when they are among many."""
    project, crowd = crowded()
    words = spelt(project, [*add(project), *crowd]).split()
    return " ".join(word for word in words if not re.fullmatch(r"m\d\d", word))


def folder_of(project, names, *folders, **more):
    return [project.add("model", name, folders, **more) for name in names]


def folder_beside(kind, *folders, package="shop"):
    """Three wanted models in marts, and an unwanted node in these folders."""

    def add(project):
        project.add(kind, "unwanted", folders, package=package)
        return folder_of(project, "abc", "marts")

    return add


def folder_with_a_reader(project):
    models = folder_of(project, "abc", "marts")
    return [*models, project.add("model", "reader", parents=models[:1])]


@cases(
    ("add", "words"),
    {
        "only a name with children takes a plus": (lambda project: chain(project, "a", "b"), "a+"),
        "a number would be a depth": (lambda project: chain(project, "1", "b"), "fqn:shop.1+"),
        "an exposure keeps its method": (lambda project: [project.add("exposure", "a")], "exposure:shop.a"),
        "three models make a folder": (lambda project: folder_of(project, "abc", "marts"), "fqn:shop.marts"),
        "two do not": (lambda project: folder_of(project, "ab", "marts"), "a b"),
        "a whole package is one word": (lambda project: folder_of(project, "abc", package="kit"), "fqn:kit"),
        "a folder stands for those inside it": (lambda project: folder_of(project, "abc", "x", "y"), "fqn:shop.x"),
        "a folder may hold a hyphen": (lambda project: folder_of(project, "abc", "x-y"), "fqn:shop.x-y"),
        "a folder may not hold a sign": (lambda project: folder_of(project, "abc", "x$y"), "a b c"),
        "a folder takes a plus if one of its models has children": (folder_with_a_reader, "fqn:shop.marts+"),
        "an unwanted model rules its folder out": (folder_beside("model", "marts"), "a b c"),
        "an unwanted source does not": (folder_beside("source", "marts"), "fqn:shop.marts"),
        "a package's folder of that name does": (folder_beside("model", "shop", "marts", package="kit"), "a b c"),
    },
)
def test_among_many_nodes(add, words):
    assert spelt_in_a_crowd(add) == words


def test_a_folder_may_be_all_that_is_wanted():
    project = Synthetic()
    project.add("model", "left_out")
    assert spelt(project, folder_of(project, [f"m{number}" for number in range(21)], "marts")) == "fqn:shop.marts"


def test_a_refresh_names_each_model_in_full_and_without_a_plus():
    project = Synthetic()
    arguments = build_exact_arguments(project.graph(V1), [], "run").arguments
    assert arguments.words() == ["--select", NOTHING]
    models = chain(project, "a", "b")
    assert build_exact_arguments(project.graph(V1), models, "run").arguments.select == ["fqn:shop.a", "fqn:shop.b"]


def test_a_node_that_cannot_be_named_alone_brings_only_its_closest_like():
    project = Synthetic()
    one, other, _ = (project.add("model", name) for name in ("a\tb", "a b", "a_b"))
    assert build_exact_arguments(project.graph(V1), [one], "build").selected == {one, other}


def test_a_word_that_misses_its_node_gives_way_to_a_later_one():
    project = Synthetic()
    wanted = project.add("model", "a")
    project.entry(wanted)["fqn"] = []
    assert build_exact_arguments(project.graph(V2), [wanted], "run").arguments.select == ["fqn:model.shop.a"]
