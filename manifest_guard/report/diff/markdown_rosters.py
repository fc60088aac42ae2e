"""The comment's lists of broken and unchecked nodes. For want of room, links go first, then reasons, then names."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from manifest_guard.report.diff.document import DOUBTS_HEADING, Document
from manifest_guard.report.diff.links import LinkFinder
from manifest_guard.report.diff.markup import fold, mark_up, mark_up_place
from manifest_guard.report.diff.rosters import ListedNode
from manifest_guard.report.finding_text import count_nodes

MOST_UNFOLDED = 10
_UNFOLDED_OF_MANY = 5
_MOST_LINKED = (500, 100, 20, 0)  # Each of these is tried in turn, since a link is far longer than a name.
_ROOM_AROUND_NAMES = 300
_BROKEN_HEADING = "Broken"

_ListNodes = Callable[[Sequence[ListedNode], LinkFinder, int], str]


class Rosters(NamedTuple):
    """The two lists as Markdown. One with no nodes is empty."""

    broken: str
    unchecked: str

    @property
    def length(self) -> int:
        """How many characters the two take."""
        return len(self.broken) + len(self.unchecked)


def lay_out_rosters(document: Document, links: LinkFinder) -> Iterator[Rosters]:
    """Yield layouts that name every node, the fullest first."""
    broken, unchecked = document.broken, document.unchecked
    for most_linked in _MOST_LINKED:
        full = Rosters(
            _lay_out_in_full(_BROKEN_HEADING, broken, _list_broken, links, most_linked),
            _lay_out_in_full(DOUBTS_HEADING, unchecked, _list_unchecked, links, most_linked),
        )
        yield full
    names = Rosters(_lay_out_names(_BROKEN_HEADING, broken), _lay_out_names(DOUBTS_HEADING, unchecked))
    yield full._replace(unchecked=names.unchecked)
    yield full._replace(broken=names.broken)
    yield names


def cut_rosters(document: Document, room: int) -> Rosters:
    """Return as many names as fit in `room` characters. Each list has half, and all that the other leaves."""
    share = len(_lay_out_names(DOUBTS_HEADING, document.unchecked, room // 2))
    broken = _lay_out_names(_BROKEN_HEADING, document.broken, room - share)
    return Rosters(broken, _lay_out_names(DOUBTS_HEADING, document.unchecked, room - len(broken)))


def _lay_out_in_full(
    heading: str, nodes: Sequence[ListedNode], list_nodes: _ListNodes, links: LinkFinder, most_linked: int
) -> str:
    """Return the nodes with their reasons. Of many, all but the first few are folded."""
    if not nodes:
        return ""
    count = len(nodes) if len(nodes) <= MOST_UNFOLDED else _UNFOLDED_OF_MANY
    blocks = [f"#### {heading}", list_nodes(nodes[:count], links, most_linked)]
    if others := nodes[count:]:
        blocks.append(fold(f"And {len(others):,} more", [list_nodes(others, links, most_linked - count)]))
    return "\n\n".join(blocks)


def _list_broken(nodes: Sequence[ListedNode], links: LinkFinder, most_linked: int) -> str:
    lines = []
    for position, node in enumerate(nodes):
        lines.append(f"- {_name_broken(node, links, is_linked=position < most_linked)}: {mark_up(node.reason)}")
    return "\n".join(lines)


def _name_broken(node: ListedNode, links: LinkFinder, *, is_linked: bool) -> str:
    """Return a node's name as a link to the line that fails, or else followed by that file and line."""
    if not node.source:
        return mark_up(node.name, links.find_address if is_linked else None)
    place = links.locate("" if node.consumer else node.unique_id, node.source)
    if place.address and is_linked:
        return mark_up(node.name, lambda _: place.address)
    return f"{mark_up(node.name)} at {mark_up_place(place._replace(address=''))}"


def _list_unchecked(nodes: Sequence[ListedNode], links: LinkFinder, most_linked: int) -> str:
    """Return an item for each reason. An advice follows the last of the items that share it."""
    by_advice: dict[str, dict[str, list[str]]] = {}
    for position, node in enumerate(nodes):
        name = mark_up(node.name, links.find_address if position < most_linked else None)
        by_advice.setdefault(node.advice, {}).setdefault(node.reason, []).append(name)
    items = []
    for advice, by_reason in by_advice.items():
        items += [f"- {', '.join(names)}: {mark_up(reason)}" for reason, names in by_reason.items()]
        items[-1] += f"<br>{mark_up(advice)}"
    return "\n".join(items)


def _lay_out_names(heading: str, nodes: Sequence[ListedNode], room: int | None = None) -> str:
    """Return only the names. With `room`, the whole takes no more than that, and counts the names that it lacks."""
    if not nodes:
        return ""
    names = []
    length = _ROOM_AROUND_NAMES
    for node in nodes:
        name = mark_up(node.name)
        length += len(name) + len(", ")
        if room is not None and length > room:
            break
        names.append(name)
    remark = "Cut short to the names. `manifest-guard diff --format json` has the reasons."
    if omitted := len(nodes) - len(names):
        remark = f"Cut short: {omitted:,} of them are not named. `manifest-guard diff --format json` has them all."
    return "\n\n".join(filter(None, [f"#### {heading}", fold(_count(nodes), [", ".join(names)]), remark]))


def _count(nodes: Sequence[ListedNode]) -> str:
    # The manifest gives the resource type, so it may be anything.
    return mark_up(count_nodes([node.unique_id for node in nodes], "node"), limit=40)
