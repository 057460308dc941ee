"""Random pipelines on data, written with one knob turned or in another layout.

Three sources of chance are kept apart: the seed decides what a pipeline computes, `turned` alters one choice of it,
and `layout` decides only how it is written. Nothing here knows which values a knob alters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

NAMES = ["a", "b", "c", "d", "e", "f"]
ROWS = 14


@dataclass
class Relation:
    # A table's name, or a query in brackets.
    text: str
    columns: list[str]


@dataclass
class Query:
    text: str
    columns: list[str]


class Pipeline:
    def __init__(self, seed: int, turned: int | None = None, layout: int = 0) -> None:
        self.random = Random(seed)
        self.style = Random(layout)
        self.turned = turned
        self.knobs: list[str] = []
        self.aliases = 0
        self.ctes: list[str] = []
        self.files: dict[str, str] = {}
        self.data: list[str] = []
        self.tables: list[Relation] = []
        self.files["0_rate.sql"] = self.spaced(
            f"CREATE FUNCTION rate(x bigint) RETURNS bigint LANGUAGE sql AS $$ SELECT x * {self.number()} $$;"
        )
        for number in range(2):
            self.add_raw(f"raw{number}")
        for number in range(self.random.randint(2, 4)):
            self.add_model(f"model{number}")

    def knob(self, kind: str, *options: str) -> str:
        choice, step = self.random.randrange(len(options)), self.random.randrange(1, len(options))
        self.knobs.append(kind)
        return options[(choice + step * (len(self.knobs) - 1 == self.turned)) % len(options)]

    def number(self) -> str:
        return self.knob("constant", "1", "2", "3", "4")

    def either(self, *spellings: str) -> str:
        return self.style.choice(spellings)

    def alias(self) -> str:
        self.aliases += 1
        return f"{self.either('t', 'x', 'some_')}{self.aliases}"

    def spaced(self, sql: str) -> str:
        gaps = [" "] * 8 + ["\n", "\n    ", " /* a, b */ ", " -- select c\n"]
        words = (self.either(word, word.lower()) if word.isupper() else word for word in sql.split())
        return "".join(word + self.style.choice(gaps) for word in words)

    def add_raw(self, name: str) -> None:
        columns = self.random.sample(NAMES, self.random.randint(3, 4))
        self.files[f"1_{name}.sql"] = f"CREATE TABLE {name} ({', '.join(f'{it} bigint' for it in columns)});"
        values = ["NULL", *map(str, [0, 1, 1, 2, 2, 3, 4, 5])]
        rows = (f"({', '.join(self.random.choice(values) for _ in columns)})" for _ in range(ROWS))
        self.data.append(f"INSERT INTO {name} VALUES {', '.join(rows)};")
        self.tables.append(Relation(name, columns))

    def add_model(self, name: str) -> None:
        self.ctes = []
        query = self.query(depth=2, is_outermost=True)
        text = f"WITH {', '.join(self.ctes)} {query.text}" if self.ctes else query.text
        form = self.random.choice(["view", "table", "table", "insert", "temporary", "update", "delete"])
        listed = ", ".join(query.columns)
        if form == "insert":
            ddl = ", ".join(f"{column} bigint" for column in query.columns)
            sql = f"CREATE TABLE {name} ({ddl}); INSERT INTO {name} {self.either('', f'({listed})')} {text};"
        elif form == "temporary":
            staging = self.alias()
            sql = f"CREATE TEMP TABLE {staging} AS {text}; CREATE TABLE {name} AS SELECT {listed} FROM {staging};"
        else:
            sql = f"CREATE {'VIEW' if form == 'view' else 'TABLE'} {name} AS {text};"
        if form == "update":
            column = self.random.choice(query.columns)
            sql += f" UPDATE {name} SET {column} = {self.value(query.columns)} WHERE {self.test(query.columns)};"
        if form == "delete":
            sql += f" DELETE FROM {name} WHERE {self.test(query.columns)};"
        self.files[f"2_{name}.sql"] = self.spaced(sql)
        self.tables.append(Relation(name, query.columns))

    def column(self, columns: list[str]) -> str:
        return (
            self.knob("column", *columns)
            if len(columns) > 1 and self.random.random() < 0.3
            else self.random.choice(columns)
        )

    def value(self, columns: list[str]) -> str:
        kind = self.random.choice(["plain"] * 4 + ["sum", "sum", "case", "coalesce", "call", "subquery"])
        column = self.column(columns)
        if kind == "sum":
            return f"{self.either(column, f'({column})')} {self.knob('operator', '+', '-', '*')} {self.number()}"
        if kind == "case":
            return f"CASE WHEN {self.test(columns)} THEN {column} ELSE {self.number()} END"
        if kind == "coalesce":
            return f"{self.knob('function', 'COALESCE', 'GREATEST', 'NULLIF')} ({column}, {self.column(columns)})"
        if kind == "call":
            return f"rate({self.either(f'{column}::bigint', f'CAST ({column} AS bigint)')})"
        if kind == "subquery":
            table, own = self.named(self.random.choice(self.tables))
            function = self.knob("function", "MAX", "MIN", "COUNT")
            return f"(SELECT {function} ({self.column(own)}) FROM {table} WHERE {self.column(own)} > {self.number()})"
        return column

    def test(self, columns: list[str]) -> str:
        operator = self.knob("comparison", ">", "<", ">=", "<>").replace("<>", self.either("<>", "!="))
        return f"{self.column(columns)} {operator} {self.number()}"

    def where(self, columns: list[str]) -> str:
        terms = [self.knob("filter", "", "", self.test(columns)) for _ in range(self.random.randint(0, 2))]
        if self.random.random() < 0.1 and all("." in column for column in columns):
            table, own = self.named(self.random.choice(self.tables))
            link = f"{self.column(own)} = {self.column(columns)}"
            terms.append(f"{self.knob('exists', '', 'NOT')} EXISTS (SELECT 1 FROM {table} WHERE {link})")
        terms = [term for term in terms if term]
        self.style.shuffle(terms)
        return f"WHERE {' AND '.join(terms)}" if terms else ""

    def named(self, relation: Relation) -> tuple[str, list[str]]:
        alias = self.alias()
        return f"{relation.text} {self.either('', 'AS')} {alias}", [f"{alias}.{it}" for it in relation.columns]

    def relation(self, depth: int) -> Relation:
        if depth == 0 or self.random.random() < 0.5:
            return self.random.choice(self.tables[-3:])
        query = self.query(depth - 1)
        if self.either("cte", "subquery") == "subquery":
            return Relation(f"({query.text})", query.columns)
        name = self.alias()
        self.ctes.append(f"{name} AS ({query.text})")
        return Relation(name, query.columns)

    def source(self, depth: int) -> tuple[str, list[str]]:
        first = self.relation(depth)
        text, columns = self.named(first)
        if self.random.random() < 0.35:
            right, others = self.named(self.relation(depth))
            kind = self.knob("join", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
            kind = self.either(kind, "INNER JOIN" if kind == "JOIN" else kind.replace(" ", " OUTER "))
            keys = [self.column(columns), self.column(others)]
            self.style.shuffle(keys)
            return f"{text} {kind} {right} ON {' = '.join(keys)}", columns + others
        return text, first.columns if self.random.random() < 0.5 else columns

    def query(self, depth: int, is_outermost: bool = False) -> Query:
        shapes: list[Callable[[str, list[str], list[str]], str]] = [self.plain] * 3
        shapes += [self.grouped, self.windowed, self.limited, self.deduplicated, self.combined]
        if self.random.random() < 0.15:
            relation = self.relation(depth)
            if not is_outermost or "_" not in "".join(relation.columns):
                text, columns = self.named(relation)
                return Query(
                    f"SELECT {self.knob('distinct', '', '', 'DISTINCT')} * FROM {text} {self.where(columns)}",
                    relation.columns,
                )
        names = self.random.sample(NAMES, self.random.randint(2, 4))
        suffix = "" if is_outermost else self.either("_1", "_two")
        names = [name + suffix for name in names]
        source, columns = self.source(depth)
        return Query(self.random.choice(shapes)(source, columns, names), names)

    def listed(self, values: list[str], names: list[str]) -> str:
        def item(value: str, name: str) -> str:
            is_own = value.split(".")[-1] == name and " " not in value
            return value if is_own and self.either("short", "long") == "short" else f"{value} AS {name}"

        return ", ".join(item(value, name) for value, name in zip(values, names, strict=True))

    def plain(self, source: str, columns: list[str], names: list[str]) -> str:
        items = self.listed([self.value(columns) for _ in names], names)
        return f"SELECT {self.knob('distinct', '', '', 'DISTINCT')} {items} FROM {source} {self.where(columns)}"

    def grouped(self, source: str, columns: list[str], names: list[str]) -> str:
        key = self.column(columns)
        totals = [f"{self.knob('function', 'SUM', 'MAX', 'COUNT')} ({self.value(columns)} + {key})" for _ in names[1:]]
        keys = self.either("1", key) + self.knob("grouping", "", "", f", {self.column(columns)}")
        having = self.knob("having", "", "", f"HAVING COUNT (*) > {self.number()}")
        return (
            f"SELECT {self.listed([key, *totals], names)} FROM {source} {self.where(columns)} GROUP BY {keys} {having}"
        )

    def direction(self) -> str:
        return self.knob("direction", self.either("", "ASC"), "DESC")

    def windowed(self, source: str, columns: list[str], names: list[str]) -> str:
        call = self.knob("function", "RANK ()", "DENSE_RANK ()", f"SUM ({self.column(columns)})")
        part = self.knob("window", "", f"PARTITION BY {self.column(columns)}")
        window = f"{call} OVER ({part} ORDER BY {self.column(columns)} {self.direction()})"
        items = self.listed([*(self.value(columns) for _ in names[1:]), window], names)
        return f"SELECT {items} FROM {source} {self.where(columns)}"

    def order(self, names: list[str]) -> str:
        """By every column, so that no tie is left to chance."""
        return ", ".join(f"{self.either(name, str(at))} {self.direction()}" for at, name in enumerate(names, 1))

    def limited(self, source: str, columns: list[str], names: list[str]) -> str:
        items = self.listed([self.value(columns) for _ in names], names)
        return f"SELECT {items} FROM {source} ORDER BY {self.order(names)} LIMIT {self.knob('limit', '3', '5', '8')}"

    def deduplicated(self, source: str, columns: list[str], names: list[str]) -> str:
        items = self.listed([self.value(columns) for _ in names], names)
        return f"SELECT DISTINCT ON ({self.either('1', names[0])}) {items} FROM {source} ORDER BY {self.order(names)}"

    def combined(self, source: str, columns: list[str], names: list[str]) -> str:
        table, others = self.named(self.random.choice(self.tables))
        operator = self.knob("set operation", "UNION ALL", "UNION", "EXCEPT", "INTERSECT")
        values = ", ".join(self.value(others) for _ in names)
        return f"{self.plain(source, columns, names)} {operator} SELECT {values} FROM {table}"
