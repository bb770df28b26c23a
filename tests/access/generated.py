"""Random statements in which tables, columns, aliases and CTEs all compete for a few names."""

TABLES = {"t": ("a", "b", "c"), "u": ("a", "d", "e"), "v": ("b", "d", "t")}
DDL = "".join(
    f"CREATE TABLE {table} ({key} INTEGER PRIMARY KEY, {second} INTEGER, {third} INTEGER);"
    for table, (key, second, third) in TABLES.items()
)
_COLUMNS = ("a", "b", "c", "d", "e", "t")
_ALIASES = ("t", "u", "v", "w", "x", "y", "z", "a")


class Statements:
    """Most that it writes are valid. A `reach` lists the sources in reach, with their columns."""

    def __init__(self, random):
        self.random = random
        self.pick = random.choice

    def statement(self):
        return self.write() if self.chance(0.3) else self.query([], TABLES, 2)[0]

    def chance(self, share):
        return self.random.random() < share

    def maybe(self, share, text):
        return text() if self.chance(share) else ""

    def value(self, reach, tables, depth):
        if depth and self.chance(0.2):
            if self.chance(0.5):
                return f"({self.query(reach, tables, depth - 1, width=1)[0]})"
            return f"CAST(EXISTS ({self.query(reach, tables, depth - 1)[0]}) AS INTEGER)"
        if not reach or self.chance(0.2):
            return "(1 + 1)"
        source, columns = self.pick(reach)
        if self.chance(0.03):
            return f"length(CAST({self.pick([source, source + '.*'])} AS TEXT))"
        column = self.pick(columns)
        name = f"{source}.{column}" if self.chance(0.4) else column
        return self.pick(["{}"] * 6 + ["({})", "{} + 1", "abs({})", "+{}"]).format(name)

    def source(self, reach, left, tables, depth):
        alias = self.pick([name for name in _ALIASES if name not in dict(left)])
        if depth and self.chance(0.3):
            lateral = self.chance(0.3)
            sql, columns = self.query(reach + left * lateral, tables, depth - 1)
            sql = f"{'LATERAL ' * lateral}({sql})"
        else:
            sql = self.pick(list(tables))
            columns = tables[sql]
            if sql not in dict(left) and self.chance(0.5):
                return sql, (sql, columns)
        if self.chance(0.15):
            first = self.pick(_COLUMNS)
            return f"{sql} AS {alias}({first})", (alias, (first, *columns[1:]))
        return f"{sql} AS {alias}", (alias, columns)

    def joins(self, reach, tables, depth):
        sql, first = self.source(reach, [], tables, depth)
        own = [first]
        for _ in range(self.pick([0, 0, 0, 1, 1, 2])):
            right, new = self.source(reach, own, tables, depth)
            shared = [column for column in new[1] if column in own[-1][1]]
            condition = self.value([*reach, own[-1], new], tables, 0)
            forms = [f", {right}", f" NATURAL JOIN {right}", f" JOIN {right} ON {condition} > 1"]
            sql += self.pick(forms + [f" LEFT JOIN {right} USING ({c})" for c in shared])
            own.append(new)
        return sql, own

    def query(self, reach, tables, depth, width=None):
        """Its text, and the names of its outputs."""
        head = ""
        if depth and self.chance(0.25):
            body, columns = self.query(reach, tables, depth - 1)
            name = self.pick(_ALIASES[:4])
            head, tables = f"WITH {name} AS ({body}) ", {**tables, name: columns}
        sql, names, inner = self.select(reach, tables, depth, width)
        if self.chance(0.1):
            other = self.select(reach, tables, 0, len(names))[0]
            return f"{head}{sql} UNION {other} ORDER BY {self.pick(names)}", names

        def term():
            name = self.pick(names)
            return self.pick([name, name, f"{name} + 1", self.value(inner, tables, depth)])

        sql += self.maybe(0.05, lambda: f" GROUP BY {', '.join(names)}")
        sql += self.maybe(0.05, lambda: f" WINDOW n AS (ORDER BY {term()})")
        sql += self.maybe(0.3, lambda: f" ORDER BY {term()}")
        return head + sql + self.maybe(0.03, lambda: " FOR UPDATE"), names

    def select(self, reach, tables, depth, width):
        joins, own = ("", []) if self.chance(0.15) else self.joins(reach, tables, depth)
        inner = reach + own
        if own and not width and self.chance(0.15):
            source, names = self.pick(own)
            outputs = self.pick(["*", f"{source}.*"])
        else:
            names = tuple(self.random.sample(_COLUMNS, width or self.pick([1, 2])))
            outputs = ", ".join(f"{self.value(inner, tables, depth)} AS {name}" for name in names)
        sql = f"SELECT {outputs}{' FROM ' * bool(own)}{joins}"
        sql += self.maybe(0.3, lambda: f" WHERE {self.value(inner, tables, depth)} > 1")
        return sql, names, inner

    def write(self):
        table = self.pick(list(TABLES))
        columns = TABLES[table]
        target, column = [(table, columns)], self.pick(columns)
        source, other = self.source([], target, TABLES, 1)
        both, excluded = [*target, other], [*target, ("excluded", columns)]

        def value(reach):
            return self.value(reach, TABLES, 1)

        def returning(reach):
            return self.maybe(0.3, lambda: f" RETURNING {self.pick(['*', value(reach)])}")

        insert = f"INSERT INTO {table}{self.pick(['', f' ({column})'])}"
        return self.pick(
            [
                f"{insert} {self.query([], TABLES, 1, width=1)[0]}{returning(target)}",
                f"{insert} VALUES ({value([])}) ON CONFLICT ({columns[0]})"
                f" DO UPDATE SET {column} = {value(excluded)}",
                f"UPDATE {table} SET {column} = {value(target)}{returning(target)}",
                f"UPDATE {table} SET {column} = {value(both)} FROM {source}{returning(both)}",
                f"DELETE FROM {table} USING {source} WHERE {value(both)} > 1{returning(both)}",
                f"MERGE INTO {table} USING {source} ON {value(both)} > 1"
                f" WHEN MATCHED THEN UPDATE SET {column} = {value(both)}"
                f" WHEN NOT MATCHED THEN INSERT ({column}) VALUES ({value([other])})",
            ]
        )
