"""Which faults of a query are certain, and this change's."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.comparison.values import on_schema_change
from manifest_guard.impact.effects import similar_name
from manifest_guard.impact.locating import Clue
from manifest_guard.impact.outcomes import Loss, NodeOutcome
from manifest_guard.manifest.entry import mapping, strings
from manifest_guard.results.impact import BrokenNode
from manifest_guard.sql.dialects import SqlDialect, family_of
from manifest_guard.sql.model_tables import ModelTable, declared_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import QueryFault, Relation

# The plain column names in a config by which dbt matches rows, or the warehouse lays them out.


def key_columns(code: ModelCode) -> list[str]:
    """Those without which a run fails."""
    config, materialized = code.entry["config"], code.node.materialized
    held = []
    if code.node.type == "snapshot":
        checked = config.get("check_cols") if config.get("strategy") == "check" else None
        held += [config.get("unique_key"), config.get("updated_at"), checked]
    elif _strategy(code) in ("merge", "delete+insert") and not outlasting_keys(code):
        held.append(config.get("unique_key"))
    if materialized in ("table", "incremental"):
        for key in adapter_named(code.project.adapter).layout_configs:
            held.append(mapping(config.get(key)).get("field") if key == "partition_by" else config.get(key))
    return list(dict.fromkeys(name for each in held for name in strings(each) if name.isidentifier() and name != "all"))


def outlasting_keys(code: ModelCode) -> list[str]:
    """A unique_key that the table keeps when the query loses it. dbt's `delete` then matches each row with itself."""
    config = code.entry["config"]
    if _strategy(code) == "delete+insert" and on_schema_change(config) == "append_new_columns":
        return list(strings(config.get("unique_key")))
    return []


def _strategy(code: ModelCode) -> object:
    if code.node.materialized != "incremental":
        return None
    return code.entry["config"].get("incremental_strategy") or adapter_named(code.project.adapter).keyed_strategy


LocatedBreak = tuple[BrokenNode, Clue]


def query_breaks(
    code: ModelCode,
    old: ModelTable | None,
    new: ModelTable,
    outcomes: Mapping[str, NodeOutcome],
    relation_of: Callable[[str], Relation],
    *,
    is_edited: bool,
) -> Iterator[LocatedBreak]:
    """`outcomes` includes the node's own, for what it reads through `this`."""
    dialect = code.project.dialect
    assert dialect is not None
    if is_edited and new.rendering.unknowns - (old.rendering.unknowns if old else frozenset()):
        return  # new code that is not understood may define anything
    seen = {fault[:2] for fault in old.query.trace.faults} if old else set()
    for fault in new.query.certain_faults:
        if fault[:2] not in seen and (
            broken := _judged(fault, code.unique_id, dialect, outcomes, relation_of, is_edited)
        ):
            seen.add(fault[:2])
            if fault.kind == "column" and not fault.qualifier and _may_be_declared(code, fault, broken):
                continue
            yield broken, Clue(fault.name or "union", fault.qualifier, fault.line)


def _may_be_declared(code: ModelCode, fault: QueryFault, broken: BrokenNode) -> bool:
    """Return True if a hook or a header may give the name. One that a parent has lost was a column until now."""
    return code.project.side_effects.may_declare(code.entry, fault.name, was_column=bool(broken.origin))


def _judged(
    fault: QueryFault,
    unique_id: str,
    dialect: SqlDialect,
    outcomes: Mapping[str, NodeOutcome],
    relation_of: Callable[[str], Relation],
    is_edited: bool,
) -> BrokenNode | None:
    origins, name = sorted(fault.origins), dialect.shown(fault.name)
    reshaped = [key for key in origins if key in outcomes and outcomes[key].reshaped is not None]
    if fault.kind == "union":
        parent = (reshaped or [unique_id])[0]
        return BrokenNode(unique_id, parent, None, "union", parent) if fault.is_plain else None
    if fault.kind == "ambiguous":
        parent = next((key for key in reshaped if fault.key in (outcomes[key].reshaped or ())), unique_id)
        return BrokenNode(unique_id, parent, name, "ambiguous", parent) if fault.is_plain else None
    for key in reshaped:
        if loss := outcomes[key].lost.get(fault.key):
            return BrokenNode(unique_id, key, name, "column", *loss)
    # No parent is known to have had it, so the word itself has to prove that it is a column.
    if not fault.is_plain or dialect.aliases_first:
        return None
    for key in reshaped:
        relations = outcomes[key].relations
        if (
            relations
            and not relations[0].lacks(fault.key)
            and not is_edited
            and not _in_any_case(fault, relations[1].named)
        ):
            return BrokenNode(unique_id, key, name, "column", key)
    parents = [key for key in origins if key != unique_id and relation_of(key).lacks(fault.key)]
    names = [each for key in parents for each in relation_of(key).named]
    if not is_edited or _in_any_case(fault, names):
        return None
    likely = similar_name(fault.key, names)
    return BrokenNode(unique_id, (parents or [unique_id])[0], name, "column", None, likely and dialect.shown(likely))


def _in_any_case(fault: QueryFault, keys: Iterable[str]) -> bool:
    """A session may ignore the case of quoted names, and a seed may or may not quote its own."""
    return fault.key.lower() in map(str.lower, keys)


def key_breaks(code: ModelCode, lost: Mapping[str, Loss], new: ModelTable) -> Iterator[LocatedBreak]:
    """A node whose config names a column that its query has lost."""
    dialect = code.project.dialect
    for name in key_columns(code):
        if dialect and (loss := lost.get(dialect.key(name))) and new.query.relation.exact:
            yield BrokenNode(code.unique_id, code.unique_id, name, "column", *loss), Clue(name)


def contract_breaks(
    old_code: ModelCode | None, code: ModelCode, old: ModelTable | None, new: ModelTable
) -> Iterator[LocatedBreak]:
    known = _mismatches(old_code, old) if old_code and old else {}
    for name, problem in _mismatches(code, new).items():
        if name not in known:
            yield (
                BrokenNode(code.unique_id, code.unique_id, name, "contract", code.unique_id, problem=problem),
                Clue(name),
            )


def _mismatches(code: ModelCode, table: ModelTable) -> dict[str, str]:
    declared, relation, dialect = declared_columns(code), table.query.first_build, code.project.dialect
    if (
        not declared
        or not dialect
        or table.rendering.guessed_loops
        or code.node.materialized not in ("table", "view", "incremental")
    ):
        return {}
    found = {}
    columns = {key.lower(): each[0] for key, each in relation.named.items()}
    for key, name, data_type in declared:
        column, family = columns.pop(key.lower(), None), family_of(data_type)
        if not column and relation.exact and relation.lacks(key):
            found[name] = "is declared, but the SQL does not give it"
        elif column and ":" in column.type and family and column.family not in ("", family):
            found[name] = f"is declared as {family}, but the SQL casts it to {column.family}"
    if len(table.rendering.variants) == 1 or not relation.rests:  # else a column may be in only some variants
        found |= {dialect.shown(column.name): "is in the SQL, but not declared" for column in columns.values()}
    return found
