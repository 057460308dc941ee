"""Random pipelines, and random changes to them. Nothing here knows whether a change breaks anything."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

# Few enough that a new column often takes a name that is in use elsewhere.
NAMES = ["a", "b", "c", "d", "e", "f", "g", "h", "k", "m"]


@dataclass(frozen=True)
class Column:
    name: str
    seed: int
    type: str = "integer"

    def value(self, row: int) -> str:
        """Differs from every other column's, so that a shift shows in the data."""
        number = row if self.name == "id" else self.seed * 10 + row
        return f"date '2000-01-01' + {number}" if self.type == "date" else str(number)


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[Column]
    # A model fills it.
    is_target: bool = False

    def ddl(self) -> str:
        return f"CREATE TABLE {self.name} ({', '.join(f'{c.name} {c.type}' for c in self.columns)});"

    def rows(self) -> str:
        rows = ", ".join(f"({', '.join(c.value(row) for c in self.columns)})" for row in range(3))
        return "" if self.is_target else f"INSERT INTO {self.name} VALUES {rows};"


@dataclass(frozen=True)
class Model:
    name: str
    # With `{}` for the select list.
    template: str
    # Expressions and their names. A `*` has none.
    items: list[tuple[str, str | None]]

    def sql(self) -> str:
        items = (text if name in (None, text) else f"{text} AS {name}" for text, name in self.items)
        return self.template.format(", ".join(items)) + ";"

    def named(self) -> set[str]:
        return {name for _, name in self.items if name}


@dataclass
class Pipeline:
    tables: list[Table] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)
    migration: str = ""
    # The tables as the migration leaves them.
    migrated: list[Table] | None = None

    def files(self) -> dict[str, str]:
        files = {f"{table.name}.ddl": table.ddl() for table in self.tables}
        if self.migration:
            files["migration.sql"] = self.migration
        return files | {f"{model.name}.sql": model.sql() for model in self.models}

    def script(self) -> str:
        rows = (table.rows() for table in (self.tables if self.migrated is None else self.migrated))
        ddl = (table.ddl() for table in self.tables)
        return "\n".join([*ddl, self.migration, *rows, *(model.sql() for model in self.models)])


Items = list[tuple[str, str | None]]
# A query with `{}` for its select list, that list, and the columns that it returns.
Query = tuple[str, Items, list[str]]
STAR: Items = [("*", None)]


class Builder:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.pipeline = Pipeline()
        self.relations: dict[str, list[str]] = {}

    def build(self) -> Pipeline:
        for number in range(self.random.randint(2, 3)):
            names = ["id", *self.random.sample(NAMES, self.random.randint(2, 4))]
            columns = [Column(name, 10 * number + place + 1) for place, name in enumerate(names)]
            self.pipeline.tables.append(Table(f"raw{number}", columns))
            self.relations[f"raw{number}"] = names
        for number in range(self.random.randint(2, 5)):
            self.add_model(f"model{number}")
        return self.pipeline

    def add_model(self, name: str) -> None:
        shapes: list[Callable[[str], Query]] = [self.plain, self.star, self.star, self.cte, self.unused_cte, self.join]
        shapes += [self.join_star, self.union, self.aliased, self.grouped, self.correlated, self.joined_subquery]
        query, items, columns = self.random.choice(shapes)(self.relation())
        if self.random.random() < 0.2:
            target = Table(name, [Column(column, 0) for column in columns], is_target=True)
            self.pipeline.tables.append(target)
            listed = f" ({', '.join(columns)})" if self.random.random() < 0.4 else ""
            template = f"INSERT INTO {name}{listed} {query}"
        else:
            template = f"CREATE VIEW {name} AS {query}"
        self.pipeline.models.append(Model(name, template, items))
        self.relations[name] = columns

    def relation(self, besides: str = "") -> str:
        return self.random.choice([name for name in self.relations if name != besides])

    def column(self, table: str) -> str:
        return self.random.choice(self.relations[table])

    def some(self, names: list[str]) -> list[str]:
        return self.random.sample(names, self.random.randint(1, min(3, len(names))))

    def computed(self, names: list[str]) -> Items:
        return [(self.random.choice([name, name, f"{name} * 2"]), name) for name in names]

    def where(self, table: str) -> str:
        return self.random.choice(["", "", f" WHERE {self.column(table)} > 0", f" ORDER BY {self.column(table)} * 2"])

    def joined(self, table: str) -> tuple[str, str]:
        other = self.relation(besides=table)
        return (
            other,
            f"{table} l JOIN {other} r ON l.{self.relations[table][0]} % 10 >= r.{self.relations[other][0]} % 10",
        )

    def plain(self, table: str) -> Query:
        names = self.some(self.relations[table])
        return f"SELECT {{}} FROM {table}{self.where(table)}", self.computed(names), names

    def star(self, table: str) -> Query:
        return f"SELECT {{}} FROM {table}{self.where(table)}", STAR, self.relations[table]

    def cte(self, table: str) -> Query:
        names = self.some(self.relations[table])
        return f"WITH s AS (SELECT * FROM {table}) SELECT {{}} FROM s", self.computed(names), names

    def unused_cte(self, table: str) -> Query:
        other = self.relation()
        query, items, names = self.plain(table)
        return f"WITH unused AS (SELECT {self.column(other)} * 2 FROM {other}) {query}", items, names

    def join(self, table: str) -> Query:
        other, source = self.joined(table)
        left, right = self.relations[table], self.relations[other]
        names = self.some(sorted({*left, *right}))
        items: Items = [(f"l.{name}" if name in left and name in right else name, name) for name in names]
        return f"SELECT {{}} FROM {source}", items, names

    def join_star(self, table: str) -> Query:
        other, source = self.joined(table)
        extra = [name for name in self.relations[other] if name not in self.relations[table]][:1]
        items: Items = [("l.*", None), *((f"r.{name}", name) for name in extra)]
        return f"SELECT {{}} FROM {source}", items, self.relations[table] + extra

    def joined_subquery(self, table: str) -> Query:
        other, source = self.joined(table)
        names = [name for name in self.relations[table] if name not in self.relations[other]][:2]
        if not names:
            return self.plain(table)
        return f"SELECT {{}} FROM (SELECT * FROM {source}) AS j", self.computed(names), names

    def union(self, table: str) -> Query:
        names, other = self.relations[table], self.relation(besides=table)
        if len(self.relations[other]) == len(names):
            second = f"* FROM {other}"
        else:
            values = (self.random.choice([self.column(other), str(-n)]) for n in range(len(names)))
            second = f"{', '.join(values)} FROM {other}"
        return f"SELECT {{}} FROM {table} UNION ALL SELECT {second}", STAR, names

    def aliased(self, table: str) -> Query:
        names = ["p", "q"][: len(self.relations[table])]
        if {"p", "q"} & set(self.relations[table]):
            return self.plain(table)
        return f"SELECT {{}} FROM {table} AS t ({', '.join(names)})", self.computed(names), names

    def grouped(self, table: str) -> Query:
        key = self.random.choice([name for name in self.relations[table] if name != "total"] or ["1"])
        if key == "1":
            return self.plain(table)
        items: Items = [(key, key), (f"max({self.column(table)} * 2)", "total")]
        return f"SELECT {{}} FROM {table} GROUP BY {table}.{key}", items, [key, "total"]

    def correlated(self, table: str) -> Query:
        other = self.relation(besides=table)
        outer = [name for name in self.relations[table] if name not in self.relations[other]]
        if not outer or "total" in outer:
            return self.plain(table)
        name = self.random.choice(outer)
        subquery = f"(SELECT {name} * 3 + i.{self.column(other)} * 7 FROM {other} i ORDER BY 1 LIMIT 1)"
        return f"SELECT {{}} FROM {table}", [(name, name), (subquery, "total")], [name, "total"]


def change_table(random: Random, pipeline: Pipeline, table: Table) -> tuple[str, Pipeline]:
    """As a migration, or as an edit of the table's own file."""
    columns: list[Column] = list(table.columns)
    place = random.randrange(len(columns))
    old = columns[place]
    free = random.choice([name for name in NAMES if name not in {column.name for column in columns}])
    kind = random.choice(["drop", "drop", "rename", "add", "add", "retype", "widen", "reorder", "drop table"])
    if kind == "drop" and len(columns) > 1:
        del columns[place]
        statement = f"ALTER TABLE {table.name} DROP COLUMN {old.name};"
    elif kind == "rename" and old.name != "id":
        columns[place] = replace(old, name=free)
        statement = f"ALTER TABLE {table.name} RENAME COLUMN {old.name} TO {free};"
    elif kind in ("retype", "widen"):
        new = "date" if kind == "retype" else "bigint"
        columns[place] = replace(old, type=new)
        statement = f"ALTER TABLE {table.name} ALTER COLUMN {old.name} TYPE {new} USING NULL;"
    elif kind == "reorder":
        random.shuffle(columns)
        statement = ""
    elif kind == "drop table":
        others = [other for other in pipeline.tables if other is not table]
        return kind, replace(pipeline, migration=f"DROP TABLE {table.name};", migrated=others)
    else:
        kind = "add"
        columns.append(Column(free, 99))
        statement = f"ALTER TABLE {table.name} ADD COLUMN {free} integer;"
    tables = [replace(other, columns=columns) if other is table else other for other in pipeline.tables]
    if statement and random.random() < 0.6:
        return kind, replace(pipeline, migration=statement, migrated=tables)
    return kind, replace(pipeline, tables=tables)


def change_model(random: Random, pipeline: Pipeline, model: Model) -> tuple[str, Pipeline]:
    items = list(model.items)
    place = random.randrange(len(items))
    kind = random.choice(["drop", "rename", "add", "reorder"])
    if kind == "drop" and len(items) > 1:
        del items[place]
    elif kind == "rename" and items[place][1]:
        items[place] = (items[place][0], "renamed")
    elif kind == "reorder" and len(items) > 1:
        items.reverse()
    else:
        kind = "add"
        items.insert(random.randint(0, len(items)), ("-77", random.choice(NAMES)))
    models = [replace(other, items=items) if other is model else other for other in pipeline.models]
    return f"model {kind}", replace(pipeline, models=models)


def mend(before: Pipeline, after: Pipeline) -> Pipeline:
    """Takes the dropped columns out of the select lists too, as the same pull request might."""

    def names(tables: list[Table]) -> set[tuple[str, str]]:
        return {(table.name, column.name) for table in tables for column in table.columns}

    gone = {name for _, name in names(before.tables) - names(after.migrated or after.tables)}

    def mended(model: Model) -> Model:
        items = [item for item in model.items if item[1] not in gone]
        return replace(model, items=items) if items and model.template.startswith("CREATE") else model

    return replace(after, models=[mended(model) for model in after.models])


def case(seed: int) -> tuple[str, Pipeline, Pipeline]:
    """The kind of change, and the pipeline before and after it."""
    random = Random(seed)
    before = Builder(random).build()
    views = [model for model in before.models if model.template.startswith("CREATE")]
    if views and random.random() < 0.3:
        kind, after = change_model(random, before, random.choice(views))
    else:
        kind, after = change_table(random, before, random.choice(before.tables))
    if kind in ("drop", "rename") and random.random() < 0.5:
        return f"{kind} and mend", before, mend(before, after)
    return kind, before, after
