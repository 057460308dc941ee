"""Builds random nested DuckDB queries together with their lineage, which is known by construction."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

# Few names, shared by the tables and by aliases, so that every scope has names to confuse.
NAMES = list("abcdefgh")
TABLES = {"t0": list("abc"), "t1": list("bcde"), "t2": list("ef"), "t3": list("gah"), "t4": list("hdfb")}
CTE_NAMES = ["w0", "w1", "t0", "t1"]


@dataclass(frozen=True)
class Value:
    """An expression's text, or a column's name, with the table columns that make it and that only pick it."""

    text: str
    direct: frozenset[str] = frozenset()
    indirect: frozenset[str] = frozenset()

    @property
    def sources(self) -> frozenset[str]:
        return self.direct | self.indirect

    def called(self, text: str) -> Value:
        return replace(self, text=text)


def made(text: str, of: Iterable[Value], picked_by: Iterable[Value] = ()) -> Value:
    parts = list(of)
    direct = frozenset[str]().union(*(part.direct for part in parts))
    indirect = frozenset[str]().union(*(part.sources for part in (*parts, *picked_by)))
    return Value(text, direct, indirect - direct)


@dataclass
class Query:
    sql: str
    columns: list[Value]
    rows: set[str] = field(default_factory=set)


@dataclass
class Scope:
    """What one SELECT can name, and the columns that decide its rows so far."""

    ctes: dict[str, Query]
    outer: list[Value]
    qualified: list[Value] = field(default_factory=list)
    star: list[Value] = field(default_factory=list)
    tables: dict[str, list[Value]] = field(default_factory=dict)
    rows: set[str] = field(default_factory=set)

    def add(self, alias: str, columns: list[Value]) -> None:
        self.tables[alias] = columns
        self.qualified += [column.called(f"{alias}.{column.text}") for column in columns]

    def bare(self) -> list[Value]:
        counts = Counter(column.text for column in self.star)
        return [column for column in self.star if counts[column.text] == 1]

    def references(self) -> list[Value]:
        own = {column.text for column in self.star}
        return self.qualified + self.bare() + [column for column in self.outer if column.text not in own]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.aliases = 0
        self.inputs: set[str] = set()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def alias(self) -> str:
        self.aliases += 1
        return f"r{self.aliases}"

    def query(self, depth: int, ctes: dict[str, Query], outer: list[Value], width: int | None = None) -> Query:
        definitions = []
        for name in self.random.sample(CTE_NAMES, self.random.choice([0, 0, 1, 2]) if depth else 0):
            body = self.query(depth - 1, ctes, [])
            cte, names = self.renamed(self.recursive(body) if self.chance(0.08) else body)
            definitions.append(f"{name}{names} AS ({cte.sql})")
            ctes = {**ctes, name: cte}
        query = self.select(depth, ctes, outer, width)
        if depth and self.chance(0.25):
            query = self.set_operation(query, depth - 1, ctes, by_name=width is None and self.chance(0.3))
        return replace(query, sql=f"WITH {', '.join(definitions)} {query.sql}") if definitions else query

    def set_operation(self, left: Query, depth: int, ctes: dict[str, Query], by_name: bool) -> Query:
        right = self.query(depth, ctes, [], None if by_name else len(left.columns))
        operator = "UNION ALL BY NAME" if by_name else self.random.choice(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"])
        rows, both = left.rows | right.rows, left.columns + right.columns
        if by_name:
            names = dict.fromkeys(column.text for column in both)
            columns = [made(name, (column for column in both if column.text == name)) for name in names]
        elif operator == "EXCEPT":
            columns = [
                made(kept.text, [kept], [taken]) for kept, taken in zip(left.columns, right.columns, strict=True)
            ]
            rows |= made("", right.columns).sources
        else:
            columns = [made(pair[0].text, pair) for pair in zip(left.columns, right.columns, strict=True)]
        return Query(f"{left.sql} {operator} ({right.sql})", columns, rows)

    def recursive(self, anchor: Query) -> Query:
        """Rotates the columns at each step, so that each comes to hold all the others."""
        name, names = self.alias(), [column.text for column in anchor.columns]
        step = f"SELECT {', '.join(names[1:] + names[:1])} FROM {name}"
        sql = f"WITH RECURSIVE {name} AS (({anchor.sql}) UNION {step}) SELECT * FROM {name}"
        return Query(sql, [made(column, anchor.columns) for column in names], anchor.rows)

    def pivoted(self, source: Query) -> Query:
        key, value = self.random.sample(source.columns, 2)
        kept = [column for column in source.columns if column not in (key, value)]
        name = f"p{self.alias()}"
        sql = f"(SELECT * FROM {source.sql} PIVOT (max({value.text}) FOR {key.text} IN (1 AS {name})))"
        return Query(sql, [*kept, made(name, [value], [key])], source.rows | made("", kept).sources)

    def renamed(self, query: Query) -> tuple[Query, str]:
        """Sometimes gives the columns a list of aliases."""
        if len(query.columns) > len(NAMES) or self.chance(0.75):
            return query, ""
        names = self.random.sample(NAMES, len(query.columns))
        columns = [column.called(name) for column, name in zip(query.columns, names, strict=True)]
        return replace(query, columns=columns), f"({', '.join(names)})"

    def table(self, depth: int, scope: Scope, lateral: bool) -> tuple[str, list[Value]]:
        if lateral:
            source = self.query(depth - 1, scope.ctes, scope.qualified)
            source.sql = f"LATERAL ({source.sql})"
        elif depth and self.chance(0.45):
            source = self.query(depth - 1, scope.ctes, [])
            source.sql = f"({source.sql})"
        elif (name := self.random.choice([*TABLES, *scope.ctes, *scope.ctes])) in scope.ctes:
            source = replace(scope.ctes[name], sql=name)
        else:
            self.inputs.add(name)
            source = Query(name, [Value(column, frozenset([f"{name}.{column}"])) for column in TABLES[name]])
        if not lateral and len(source.columns) > 2 and self.chance(0.1):
            source = self.random.choice([self.pivoted, self.unpivoted])(source)
        (source, names), alias = self.renamed(source), self.alias()
        scope.add(alias, source.columns)
        scope.rows |= source.rows
        return f"{source.sql} AS {alias}{names}", source.columns

    def unpivoted(self, source: Query) -> Query:
        first, second = self.random.sample(source.columns, 2)
        kept = [column for column in source.columns if column not in (first, second)]
        folded = f"{source.sql} UNPIVOT ({first.text} FOR label IN ({first.text}, {second.text}))"
        sql = f"(SELECT * EXCLUDE (label) FROM {folded})"
        return Query(sql, [*kept, made(first.text, [first, second])], source.rows)

    def joins(self, depth: int, scope: Scope) -> str:
        sql, scope.star = self.table(depth, scope, lateral=False)
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            if self.chance(0.1):
                first, second = self.random.choices(scope.qualified, k=2)
                alias, element = self.alias(), made(self.random.choice(NAMES), [first, second])
                sql += f" CROSS JOIN unnest([{first.text}, {second.text}]) AS {alias}({element.text})"
                scope.add(alias, [element])
                scope.star = [*scope.star, element]
                return sql
            lateral = depth > 0 and self.chance(0.15)
            table, columns = self.table(depth, scope, lateral)
            if lateral:
                scope.star = scope.star + columns
                return f"{sql} CROSS JOIN {table}"
            kind = self.random.choice(["INNER", "LEFT", "RIGHT", "FULL"])
            sql += f" {kind} JOIN {table} {self.constraint(kind, scope, columns)}"
        return sql

    def constraint(self, kind: str, scope: Scope, columns: list[Value]) -> str:
        shared = [(left, right) for left in scope.bare() for right in columns if left.text == right.text]
        if shared and self.chance(0.4):
            left, right = self.random.choice(shared)
            kept = {"RIGHT": [right], "FULL": [left, right]}.get(kind, [left])
            merged = made(left.text, kept, [left, right])
            scope.star = [merged if column is left else column for column in scope.star]
            scope.star += [column for column in columns if column is not right]
            scope.rows |= merged.sources
            return f"USING ({left.text})"
        scope.star = scope.star + columns
        left, right = self.random.choices(scope.qualified + scope.bare(), k=2)
        scope.rows |= left.sources | right.sources
        return f"ON {left.text} = {right.text}"

    def expression(self, depth: int, scope: Scope, references: list[Value]) -> Value:
        if self.chance(0.4):
            return self.random.choice(references)
        if depth and self.chance(0.12):
            inner = self.query(depth - 1, scope.ctes, scope.qualified, width=1)
            scope.rows |= inner.rows
            return inner.columns[0].called(f"({inner.sql})")
        a, b, c = self.random.choices(references, k=3)
        x, y, z = a.text, b.text, c.text
        return self.random.choice(
            [
                Value("1"),
                made(f"({x} + {y} * {z})", [a, b, c]),
                made(f"coalesce({x}, {y})", [a, b]),
                made(f"CAST({x} AS BIGINT)", [a]),
                made(f"CASE WHEN {x} > 0 THEN {y} ELSE {z} END", [b, c], [a]),
                made(f"if({x} IS NULL, {y}, 0)", [b], [a]),
                made(f"(struct_pack(p := {x}, q := {y})).q", [b]),
                made(f"list_transform([{x}], lambda v: v + 1)[1]", [a]),
            ]
        )

    def window(self, references: list[Value]) -> Value:
        a, b, c = self.random.choices(references, k=3)
        return made(f"max({a.text}) OVER (PARTITION BY {b.text} ORDER BY {c.text})", [a], [b, c])

    def star(self, scope: Scope) -> tuple[list[str], list[Value]]:
        prefix, columns = self.random.choice([("", scope.star), *((f"{k}.", v) for k, v in scope.tables.items())])
        # Where USING has merged columns, DuckDB's `t.*` and EXCLUDE follow rules of its own.
        has_merged = len(scope.star) != len(scope.qualified)
        if len({column.text for column in columns}) < len(columns):
            return [], []
        options, chosen = "", self.random.choice(columns)
        if has_merged or self.chance(0.5):
            pass
        elif len(columns) > 1 and self.chance(0.4):
            options, columns = f" EXCLUDE ({chosen.text})", [column for column in columns if column is not chosen]
        elif self.chance(0.5):
            value = self.expression(0, scope, scope.qualified)
            options = f" REPLACE ({value.text} AS {chosen.text})"
            columns = [value.called(chosen.text) if column is chosen else column for column in columns]
        else:
            name = f"n{self.alias()}"
            options = f" RENAME ({chosen.text} AS {name})"
            columns = [column.called(name) if column is chosen else column for column in columns]
        return [f"{prefix}*{options}"], list(columns)

    def plain_list(self, depth: int, scope: Scope, width: int | None) -> tuple[list[str], list[Value]]:
        items, columns = self.star(scope) if width is None and self.chance(0.35) else ([], [])
        references = scope.references()
        free = [name for name in NAMES if name not in {column.text for column in columns}]
        free += [f"x{self.alias()}" for _ in range(width or 3)]
        self.random.shuffle(free)
        for name in free[: width or self.random.randint(0 if items else 1, 3)]:
            is_window = self.chance(0.1)
            value = self.window(scope.qualified) if is_window else self.expression(depth, scope, references)
            items.append(f"{value.text} AS {name}")
            columns.append(value.called(name))
            # A later item may use the alias, unless a column has its name.
            if not is_window and "SELECT" not in value.text and name not in {column.text for column in scope.star}:
                references = [*references, value.called(name)]
        return items, columns

    def grouped_list(self, scope: Scope, width: int | None) -> tuple[list[str], list[Value], str]:
        key, *others = self.random.choices(scope.qualified, k=width or self.random.randint(1, 3))
        values = [key]
        for value in others:
            test = self.random.choice(scope.qualified)
            filtered = made(f"min({value.text}) FILTER (WHERE {test.text} > 0)", [value], [test])
            values.append(self.random.choice([Value("count(*)"), value.called(f"max({value.text})"), filtered]))
        names = self.random.sample([*NAMES, *(f"x{self.alias()}" for _ in values)], len(values))
        scope.rows |= key.sources
        items = [f"{value.text} AS {name}" for value, name in zip(values, names, strict=True)]
        columns = [value.called(name) for value, name in zip(values, names, strict=True)]
        return items, columns, f" GROUP BY {self.random.choice(['1', 'ALL', key.text])}"

    def condition(self, depth: int, scope: Scope) -> str:
        value = self.expression(0, scope, scope.references())
        scope.rows |= value.sources
        if not depth or self.chance(0.6):
            return f"{value.text} > 0"
        inner = self.query(depth - 1, scope.ctes, scope.qualified, width=1)
        scope.rows |= inner.rows
        if self.chance(0.5):
            return f"{value.text} > 0 AND EXISTS ({inner.sql})"
        scope.rows |= inner.columns[0].sources
        return f"{value.text} IN ({inner.sql})"

    def select(self, depth: int, ctes: dict[str, Query], outer: list[Value], width: int | None) -> Query:
        scope = Scope(ctes, outer)
        tables = self.joins(depth, scope)
        where = f" WHERE {self.condition(depth, scope)}" if self.chance(0.4) else ""
        if self.chance(0.15):
            items, columns, last = self.grouped_list(scope, width)
        else:
            (items, columns), last = self.plain_list(depth, scope, width), ""
            if self.chance(0.05):
                window = self.window(scope.qualified)
                scope.rows |= window.sources
                last = f" QUALIFY {window.text} = 1"
        return Query(f"SELECT {', '.join(items)} FROM {tables}{where}{last}", columns, scope.rows)
