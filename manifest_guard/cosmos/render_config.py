"""The options of one Cosmos DAG, as a `[[cosmos]]` table gives them."""

from typing import Literal, NamedTuple

TestBehavior = Literal["after_each", "after_all", "build", "none"]
SourceBehavior = Literal["none", "all", "with_tests_or_freshness"]


class RenderConfig(NamedTuple):
    """One DAG. The fields and their defaults are those of Cosmos's class of this name, but for the two names."""

    name: str = ""
    """What reports call the DAG. It is empty for the default one, which is checked if the team describes none."""
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    selector: str | None = None
    test_behavior: TestBehavior = "after_each"
    source_rendering_behavior: SourceBehavior = "none"
    should_detach_multiple_parents_tests: bool = False
    project_name: str | None = None
    """It names the test task of `after_all`. None stands for the manifest's project."""

    @property
    def tests_follow_nodes(self) -> bool:
        """Whether each node's tests run as soon as that node is built."""
        return self.test_behavior in ("after_each", "build")
