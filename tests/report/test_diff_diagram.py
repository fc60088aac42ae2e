"""The diagram of `diff`, as `--format mermaid` gives it and as the comment holds it."""

import random
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from tests.support.projects import generic, node, written

SOURCE = "select 1 as id, 2 as amount"


def diagrams(guard, before, after):
    """Return the whole diagram and, if something breaks, the comment's."""
    written(before, after)
    whole = guard("diff", "target", "--state=prod", "--format=mermaid", "--report=markdown=comment").out
    return [whole, *re.findall(r"```mermaid\n(.*?)```", Path("comment").read_text(encoding="utf-8"), re.DOTALL)]


def read(diagram):
    """Return the label and style of each box, and the arrows."""
    boxes = {key: (label, style) for key, label, style in re.findall(r'(n\d+)\["(.*)"]:::(\w+)', diagram)}
    return boxes, re.findall(r"(n\d+) --> (n\d+)", diagram)


def titled_arrows(diagram):
    boxes, arrows = read(diagram)
    return {tuple(boxes[key][0].partition("<br>")[0] for key in arrow) for arrow in arrows}


def random_change(seed):
    """Return a graph in which some models are edited alike, some each in its own way, and some break."""
    choose = random.Random(seed)
    before, after = {"m0": SOURCE}, {}
    if seed % 4:
        after["m0"] = "select 1 as id"
    for number in range(1, choose.randint(8, 45)):
        first, *others = {f"m{choose.randrange(max(0, number - 5), number)}": None for _ in range(choose.randint(1, 3))}
        columns = "a.id"
        joins = "".join(f" join @{other} on true" for other in others)
        if choose.random() < 0.3:
            columns, joins = "a.id, z.amount", f"{joins} join @m0 as z on true"
        before[f"m{number}"] = sql = f"select {columns} from @{first} as a{joins}"
        edit = choose.choice([None, None, None, "1 as shared", f"1 as own_{number}"])
        if edit:
            after[f"m{number}"] = sql.replace("select", f"select {edit},")
    before["board"] = node(kind="exposure", reads=choose.sample(list(before), 2))
    return before, after


@pytest.mark.parametrize("seed", range(40))
def test_no_diagram_has_a_cycle(guard, seed):
    whole, *small = diagrams(guard, *random_change(seed))
    assert len(small) == (":::broken" in whole)
    for diagram in [whole, *small]:
        boxes, arrows = read(diagram)
        sorter = TopologicalSorter(dict.fromkeys(boxes, ()))
        for start, end in arrows:
            sorter.add(end, start)
        assert sorted(sorter.static_order()) == sorted(boxes)
    for diagram in small:
        boxes, arrows = read(diagram)
        assert len(boxes) <= 10
        assert boxes["n0"][1] == "cause"
        assert {key for key, (_, style) in boxes.items() if style == "broken"} <= {end for _, end in arrows}


def test_models_above_and_below_an_edit_are_counted_apart(guard):
    chain = {"a": SOURCE} | {
        name: f"select * from @{parent}" for parent, name in zip("abcdefg", "bcdefgh", strict=True)
    }
    [whole] = diagrams(guard, chain, {"a": f"{SOURCE}, 3 as tax", "e": f"{chain['e']} where id > 0"})
    boxes, arrows = read(whole)
    assert [label.partition("<br>")[0] for label, _ in boxes.values()] == ["a", "e", "3 models", "3 models"]
    assert [boxes[key][0] for key in ("n2", "n3")] == ["3 models<br>in between", "3 models<br>downstream"]
    assert arrows == [("n0", "n2"), ("n1", "n3"), ("n2", "n1")]


def test_the_cause_of_a_break_is_marked_and_no_other_edit_is(guard):
    before = {"p": SOURCE, "star": "select * from @p", "c": "select amount from @star", "apart": SOURCE}
    before["not_null"] = generic("not_null", "star", "amount")
    after = {"p": "select 1 as id", "star": f"{before['star']} -- All of it.", "apart": f"{SOURCE}, 3 as tax"}
    whole, small = diagrams(guard, before, after)
    for diagram in (whole, small):
        red = {label: style for label, style in read(diagram)[0].values() if style in ("cause", "broken")}
        assert red == {
            "p<br>column amount removed<br>(causes a break)": "cause",
            "c<br>breaks on amount": "broken",
            "1 test<br>broken": "broken",
        }
        assert titled_arrows(diagram) == {("p", "star"), ("star", "c"), ("star", "1 test")}
    assert ("apart" in whole, "apart" in small) == (True, False)


def test_the_cause_is_drawn_however_many_edits_come_before_it(guard):
    others = {f"a{number}": f"select 1 as id, 2 as old_{number}" for number in range(30)}
    before = others | {"z": SOURCE, "c": "select amount from @z"}
    for diagram in diagrams(guard, before, dict.fromkeys(before.keys() - {"c"}, "select 1 as id")):
        assert ("z", "c") in titled_arrows(diagram)


def test_a_label_is_no_markdown_to_mermaid(guard):
    [whole] = diagrams(guard, {"__p__": SOURCE}, {"__p__": f'{SOURCE}, 3 as "www.x.invalid"'})
    assert '"#95;#95;p#95;#95;<br>column www#46;x.invalid added"' in whole
