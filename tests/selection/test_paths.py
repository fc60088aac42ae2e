"""v1 expands a `path:` on the disk, and v2 compares it with each node's path. Their wildcards differ too."""

from pathlib import Path

import pytest

from tests.support.selection_cases import V1, V2, Job, jobs, listed, outcome_of

STAGING = "stg_orders stg_people"
BAD_PATH = "refused: a path inside the project"


@jobs(
    Job("a file", "path:models/marts/people.sql", "people"),
    Job("a folder", "path:models/staging", STAGING),
    Job("a folder, with no method", "models/staging", STAGING),
    Job("a folder, with a slash after it", "models/staging/", STAGING),
    Job("a folder, with a dot before it", "./models/staging", STAGING),
    Job("a top folder", "path:seeds", "rates"),
    Job("the start of a folder's name", "models/stag", ""),
    Job("a folder that is not at the root", "path:staging", ""),
    Job("a file with a slash after it", "models/marts/people.sql/", "", v2="people"),
    Job("a YAML file, with the model that it describes", "models/marts/marts.yml,resource_type:model", "orders"),
    Job("a generic test's YAML file", "models/marts/marts.yml,test_type:generic", "one_each linked", v2=""),
    Job("a generic test's generated file", "target/generic_tests", "", v2="one_each linked"),
    Job("a package's folder that the project has too", "models/marts,package:kit", "tool", v2=""),
    Job("a package's folder that the project lacks", "models/parts", ""),
    Job("where the package is installed", "dbt_packages/kit/models/parts", "", v2="gear"),
    Job("a wildcard for files", "models/staging/*.sql", STAGING),
    Job("a wildcard across folders", "models/*_people.sql", "", v2="stg_people"),
    Job("a wildcard for a folder", "models/stag*g", STAGING, v2=""),
    Job("a wildcard for a folder, on a released v2", "models/stag*g", STAGING, on="2.0"),
    Job("two stars for several folders", "**/revenue.sql", "revenue"),
    Job("two stars for no folder", "models/**/calendar.sql", "calendar"),
    Job("two stars for a part of a name", "models/**/enue.sql", ""),
    Job("two stars at the end", "models/staging/**", STAGING),
    Job("two stars after a file", "models/calendar.sql/**", ""),
    Job("two stars inside a name", "models/stag**", BAD_PATH, v2=""),
    Job("an absolute path", "/models", BAD_PATH, v2=""),
    Job("the project itself", "path:.", BAD_PATH, on=V1),
    mode="empty",
)
def test_a_path(job):
    assert listed(job) == job.expected


def test_v1_finds_a_packages_folder_if_the_project_has_an_empty_one_of_that_name():
    Path("models/parts").mkdir(parents=True)
    assert outcome_of(V1, select=["models/parts"]).selection == ["model.kit.gear"]


@pytest.mark.parametrize(("folder", "found"), [("installed", ["model.kit.gear"]), ("dbt_packages", [])])
def test_v2_looks_for_a_package_where_the_project_installs_it(folder, found):
    outcome = outcome_of(V2, settings="packages-install-path: ./installed", select=[f"{folder}/kit/models/parts"])
    assert outcome.selection == found


@jobs(
    Job("a star may be empty", "tag:night*", "stg_orders stg_people"),
    Job("a star may come first", "tag:*ly", "stg_orders"),
    Job("a star does not free the end", "tag:*ight", "stg_people"),
    Job("a question mark is one character", "tag:night??", "stg_orders"),
    Job("a dot is only a dot", "tag:nigh.*", ""),
    Job("a range holds its ends", "tag:[n-n]igh[a-t]", "stg_people"),
    Job("a range that runs backwards holds nothing", "tag:nigh[z-a]", ""),
    Job("a negated range that runs backwards holds everything", "tag:nigh[!z-a]", "stg_people"),
    Job("a negated class leaves its members out", "tag:nigh[!st]*", ""),
    Job("a negated class holds the others", "tag:nigh[!s]", "stg_people"),
    Job("a bracket may be the first of a class", "tag:nigh[]t]", "stg_people"),
    Job("a class that is not closed matches no tag", "tag:night*[", ""),
    Job("two stars after a letter are valid only on v1", "tag:nightl**", "stg_orders", v2=""),
    Job("two stars before a letter are valid only on v1", "tag:**ly", "stg_orders", v2=""),
    Job("three stars are valid only on v1", "tag:***,stg_orders", "stg_orders", v2=""),
    Job("two stars alone match any tag", "tag:**,stg_orders", "stg_orders"),
    mode="empty",
)
def test_a_wildcard_in_a_tag(job):
    assert listed(job) == job.expected
