"""Rewrite the single names of a statement, once it is known what is in scope."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from sqlglot import exp

from pytest_t2sql.core.errors import ParseError
from pytest_t2sql.core.names import quote
from pytest_t2sql.core.rename_scope import Field, Name, Row, Scope, Source
from pytest_t2sql.core.renames import Renames
from pytest_t2sql.core.schema import Schema, Table
from pytest_t2sql.core.sql_edits import Edits


class References:
    """Edits names, and records the tables and columns that they stand for."""

    def __init__(self, sql: str, trees: Sequence[exp.Expr], schema: Schema, renames: Renames):
        self.dialect = schema.dialect
        self.edits = Edits(sql, schema.dialect)
        self.tables: dict[str, None] = {}
        self.columns: dict[tuple[str, str], None] = {}
        self.strings: dict[str, None] = {}
        self._schema = schema
        self._renames = renames
        self._exact = schema.dialect in ("postgres", "redshift")
        self._new_tables: set[str] = set()
        self._new_columns: set[str] = set()
        self._taken: set[str] = set()
        self._fresh: dict[str, str] = {}
        for tree in trees:
            for node in tree.walk():
                self._note(node)

    def key(self, node: exp.Expr) -> str:
        """An identifier in the form in which the dialect compares it."""
        return node.name if self._exact and node.args.get("quoted") else node.name.lower()

    def name(self, old: str, new: str) -> Name:
        return Name(old, new, new) if self._exact else Name(old.lower(), new.lower(), new)

    def find_table(self, node: exp.Table) -> Table | None:
        if not isinstance(node.this, exp.Identifier):
            return None
        parts = [self.key(part) if self._exact else part.name for part in node.parts[-2:]]
        table = self._schema.table(".".join(parts))
        if table is None and self.dialect == "duckdb":  # The qualifier may be a catalog.
            return self._schema.table(parts[-1])
        return table

    def table_source(self, table: Table) -> Source:
        self.tables[table.key] = None
        source = Source(self.name(table.name, self._renames.table(table)), table)
        for column in table.columns:
            name = self.name(column.name, self._renames.column(table.key, column.name))
            source.fields.append(Field(name, source, (table.key, column.name)))
        return source

    def define(self, node: exp.Expr, *, column: bool) -> Name:
        """An alias or a CTE's name. It gives way to a new name that it would capture."""
        key = self.key(node)
        name = Name(key, key, key if self._exact else node.name)
        if key.lower() in (self._new_columns if column else self._new_tables):
            if key not in self._fresh:
                self._fresh[key] = self.fresh(key)
            name = Name(key, self._fresh[key], self._fresh[key])
            self.write(node, name)
        return name

    def fresh(self, stem: str) -> str:
        name = next(n for i in count(1) if (n := f"{stem.lower()}_{i}") not in self._taken)
        self._taken.add(name)
        return name

    def spell(self, name: Name) -> str:
        return quote(name.spelling, self.dialect)

    def write(self, node: exp.Expr, name: Name) -> None:
        if name.old != name.new:
            self.edits.replace(node, self.spell(name))

    def use(self, field: Field) -> None:
        if field.origin:
            self.columns[field.origin] = None
        for part in field.merged:
            self.use(part)

    def write_field(self, node: exp.Expr, fields: Sequence[Field]) -> Field | None:
        """Rewrite an identifier that can only name one of `fields`."""
        key = self.key(node)
        found = next((field for field in fields if field.name.old == key), None)
        if found:
            self.use(found)
            self.write(node, found.name)
        return found

    def qualified(self, field: Field) -> str:
        """SQL for a field that no other name in scope can capture."""
        if field.merged:
            parts = [self.qualified(part) for part in field.merged]
            return parts[0] if len(parts) == 1 else f"COALESCE({', '.join(parts)})"
        if field.source is None or field.source.name is None:
            raise ParseError(f"the new name {field.name.spelling!r} is ambiguous; add an alias")
        return f"{self.spell(field.source.name)}.{self.spell(field.name)}"

    def source(self, parts: Sequence[exp.Expr], scope: Scope, column: str = "") -> Source | None:
        """Rewrite a qualifier. Among sources of that name, one that has `column` goes first."""
        sources = scope.named_sources(self.key(parts[-1]))
        if len(parts) > 1:
            table = self._schema.table(f"{parts[-2].name}.{parts[-1].name}")
            sources = [source for source in sources if source.table is table] or sources
        sources.sort(key=lambda source: all(f.name.old != column for f in source.fields))
        if not sources or sources[0].name is None:
            return None
        self.write(parts[-1], sources[0].name)
        return sources[0]

    def column(self, node: exp.Column, scope: Scope) -> Field | None:
        """Rewrite a column. The parts after its name, if any, are fields of a struct."""
        parts = node.parts
        for position in range(len(parts) - 1, 0, -1):
            if source := self.source(parts[:position], scope, self.key(parts[position])):
                field = self.write_field(parts[position], source.fields)
                return field if position == len(parts) - 1 else None
        field = self.bare(parts[0], scope)
        return field if len(parts) == 1 else None

    def row_field(self, node: exp.Column, scope: Scope) -> None:
        """Rewrite the column that is picked from a whole row, as in `(orders).status`."""
        dot = node.parent.parent if isinstance(node.parent, exp.Paren) else None
        if isinstance(dot, exp.Dot) and (source := self.source(node.parts, scope)):
            self.write_field(dot.expression, source.fields)

    def bare(self, node: exp.Expr, scope: Scope, outputs: Sequence[Field] = ()) -> Field | None:
        """Rewrite a name without a qualifier. `outputs` would capture it before the scope does."""
        found = scope.find(self.key(node), "old")
        if not found:
            self._unknown(node, scope)
            return None
        field = found[0]
        self.use(field)
        hidden = any(o.name.new == field.name.new for o in outputs)
        if field.name.old != field.name.new and field.source and field.source.name:
            hidden = hidden or bool(scope.opaque_sources())
        if not hidden and not field.split and scope.find(field.name.new, "new") == found:
            self.write(node, field.name)
        elif len(found) > 1:
            self.write(node, field.name)  # Ambiguous as written, so the engine has the last word.
        else:
            self.edits.replace(node, self.qualified(field))
        return field

    def ordered(self, node: exp.Expr, scope: Scope, outputs: Sequence[Field]) -> None:
        """Rewrite a bare name that stands alone in ORDER BY."""
        key = self.key(node)
        # SQLite looks first at aliases only; the others at every output.
        first = [o for o in outputs if self.dialect != "sqlite" or o in scope.aliases]
        if not self.write_field(node, first):
            self.bare(node, scope, [output for output in first if output.name.old != key])

    def alias(self, node: exp.Alias, scope: Scope) -> Name:
        """A projection's alias. Engines differ on whether HAVING reads it or a column of its name,
        so in that case it takes the column's new name, and the engine chooses as it did before."""
        identifier, key = node.args["alias"], self.key(node.args["alias"])
        twins = scope.row.find(key, "old")
        if twins and self.dialect in ("mysql", "duckdb") and _is_read_late(node):
            self.write(identifier, twins[0].name)
            return twins[0].name
        return self.define(identifier, column=True)

    def projected(self, node: exp.Column, scope: Scope, earlier: Sequence[Field]) -> Field:
        """Rewrite a projection that is a plain column, and return the output that it gives."""
        field = self.column(node, scope)
        if field is None:
            return Field(Name(self.key(node.this), self.key(node.this), node.name))
        name = self._apart(field.name, earlier)
        computed = field.split and _is_computed(field)
        if (name != field.name or computed) and node.arg_key == "expressions":
            self.edits.append(node, f" AS {self.spell(name)}")
        return Field(name, origin=field.origin)

    def star(self, node: exp.Expr, scope: Scope, earlier: Sequence[Field]) -> list[Field]:
        """The outputs of a star, which is spelled out if it would now give other columns."""
        star, fields, same = node, scope.row.old, scope.row.old == scope.row.new
        if isinstance(node, exp.Column):
            source = self.source(node.parts[:-1], scope)
            star, fields, same = node.this, source.fields if source else [], True
        excluded = {self.key(column.this) for column in star.args.get("except_") or []}
        fields = [field for field in fields if field.name.old not in excluded]
        for replacement in star.args.get("replace") or []:
            self.write_field(replacement.args["alias"], fields)
        outputs = list(earlier)
        for field in fields:
            outputs.append(Field(self._apart(field.name, outputs), origin=field.origin))
        pairs = list(zip(fields, outputs[len(earlier) :], strict=True))
        if not same or any(field.name != output.name for field, output in pairs):
            if any(star.args.values()) or any(source.opaque for source in scope.sources):
                raise ParseError("its * would give other columns; list them instead")
            self.edits.replace(node, ", ".join(self._listed(*pair) for pair in pairs))
        return outputs[len(earlier) :]

    def _listed(self, field: Field, output: Field) -> str:
        if field.name == output.name and len(field.merged) < 2:
            return self.qualified(field)
        return f"{self.qualified(field)} AS {self.spell(output.name)}"

    def _apart(self, name: Name, earlier: Sequence[Field]) -> Name:
        """Outputs that had different names keep different names."""
        if any(other.name.new == name.new and other.name.old != name.old for other in earlier):
            fresh = self.fresh(name.new)
            return Name(name.old, fresh, fresh)
        return name

    def join(self, join: exp.Join, left: Row, right: Row) -> Row:
        """Rewrite USING or NATURAL, as ON if the two sides no longer agree on the names."""
        using = join.args.get("using") or []
        natural = join.method == "NATURAL"
        if not using and not natural:
            return Row(left.old + right.old, left.new + right.new)
        keys = [self.key(n) for n in using] or dict.fromkeys(f.name.old for f in left.old)
        sides = [(left.find(key, "old"), right.find(key, "old")) for key in keys]
        pairs = [(ours[0], theirs[0]) for ours, theirs in sides if ours and theirs]
        kept = all(_still_pair(pair, left, right) for pair in pairs)
        if natural:
            shared = {f.name.new for f in left.new} & {f.name.new for f in right.new}
            kept = kept and len(shared) == len(pairs)
        for pair in pairs:
            self.use(pair[0])
            self.use(pair[1])
        if kept:
            for node in using:
                self.write_field(node, left.old)
        else:
            equal = " AND ".join(f"{self.qualified(a)} = {self.qualified(b)}" for a, b in pairs)
            self.edits.replace_condition(join, f"ON {equal or '1 = 1'}")
        if join.kind in ("SEMI", "ANTI"):
            return left
        merged = {pair: _merged(pair, join.side, split=not kept) for pair in pairs}
        old = self._laid_out(left.old, right.old, merged, join.side)
        if kept:
            return Row(old, self._laid_out(left.new, right.new, merged, join.side))
        return Row(old, left.new + right.new)

    def _laid_out(
        self,
        left: list[Field],
        right: list[Field],
        merged: dict[tuple[Field, Field], Field],
        side: str,
    ) -> list[Field]:
        """The columns of a join with USING, in the order that `*` gives them in this dialect."""
        gone = {field for pair in merged for field in pair}
        in_place = {field: column for pair, column in merged.items() for field in pair}
        if self.dialect in ("sqlite", "duckdb"):
            return [in_place.get(f, f) for f in left] + [f for f in right if f not in gone]
        first = list(merged.values())
        if self.dialect == "mysql":
            left, right = (right, left) if side == "RIGHT" else (left, right)
            first = [in_place[field] for field in left if field in gone]
        return first + [field for field in left + right if field not in gone]

    def _unknown(self, node: exp.Expr, scope: Scope) -> None:
        """A name that is no known column: a string, a whole row, or a function's column."""
        key = self.key(node)
        captured = bool(scope.find(key, "new"))
        opaque = scope.opaque_sources()
        if self.dialect == "sqlite" and self.edits.written(node)[0] == '"' and not opaque:
            self.strings[node.name] = None
            if captured:
                self.edits.replace(node, exp.Literal.string(node.name).sql("sqlite"))
        elif self.dialect != "sqlite" and self.source([node], scope):
            return
        elif captured and opaque:
            self.edits.replace(node, self.qualified(Field(Name(key, key, key), opaque[0])))

    def _note(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Identifier):
            self._taken.add(node.name.lower())
        elif isinstance(node, exp.Literal) and node.is_string:
            self.strings[node.name] = None
        elif isinstance(node, exp.Table) and (table := self.find_table(node)):
            if new := self._renames.tables.get(table.key):
                self._new_tables.add(new.lower())
            for column in table.columns:
                if new := self._renames.columns.get((table.key, column.name)):
                    self._new_columns.add(new.lower())
                self._taken.add((new or column.name).lower())


def _still_pair(pair: tuple[Field, Field], left: Row, right: Row) -> bool:
    ours, theirs = pair
    name = ours.name.new
    unchanged = left.find(name, "new") == left.find(ours.name.old, "old")
    return unchanged and right.find(name, "new") == [theirs]


def _merged(pair: tuple[Field, Field], side: str, *, split: bool) -> Field:
    parts = pair if side == "FULL" else pair[1:] if side == "RIGHT" else pair[:1]
    return Field(parts[0].name, merged=parts, split=split)


def _is_computed(field: Field) -> bool:
    """Whether it may now be written as COALESCE, which has no name."""
    return len(field.merged) > 1 or any(map(_is_computed, field.merged))


def _is_read_late(alias: exp.Alias) -> bool:
    clauses = (alias.parent and alias.parent.args.get(k) for k in ("having", "qualify", "order"))
    return any(
        column.name.lower() == alias.alias.lower()
        and not column.table
        and not isinstance(column.parent, exp.Ordered)
        for clause in clauses
        if clause
        for column in clause.find_all(exp.Column)
    )
