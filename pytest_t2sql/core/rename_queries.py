"""Walk a query for a renaming, and work out what each of its clauses can see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlglot import exp

from pytest_t2sql.core.errors import ParseError
from pytest_t2sql.core.rename_references import References
from pytest_t2sql.core.rename_scope import Cte, Field, Name, Row, Scope, Source, branches

_NAMELESS = Name("", "", "")


class QueryWalk:
    """Builds the scopes of one query, and hands each name to `References` with its scope."""

    def __init__(self, names: References) -> None:
        self._names = names
        self._outputs: dict[int, list[Field]] = {}
        self._scopes: dict[int, Scope] = {}

    def statement(self, node: exp.Expr, outer: Scope) -> list[Field]:
        """Rewrite a statement, and return the columns that it gives."""
        if id(node) in self._outputs:
            # A CTE that is read again, or from inside itself, where its first branch is done.
            return self._outputs.get(id(branches(node)[0])) or self._outputs[id(node)]
        self._outputs[id(node)] = []
        scope = self._scopes[id(node)] = Scope(self._with(node.args.get("with_"), outer))
        outputs = self._outputs[id(node)] = self._body(node, scope)
        return outputs

    def _body(self, node: exp.Expr, scope: Scope) -> list[Field]:
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, (exp.SetOperation, exp.Subquery)):
            return self._combined(node, scope)
        self._rest(node, scope)
        return []

    def _with(self, clause: exp.With | None, outer: Scope) -> Scope:
        if clause is None:
            return outer
        dialect = self._names.dialect
        see_later_ones = dialect == "sqlite" or (clause.recursive and dialect == "postgres")
        scope, ctes = Scope(outer), []
        for node in clause.expressions:
            before, scope = scope, scope if see_later_ones else Scope(scope)
            inner = scope if clause.recursive else before
            name = self._names.define(node.args["alias"].this, column=False)
            ctes.append(Cte(name, partial(self._cte_outputs, node, inner)))
            scope.ctes[name.old] = ctes[-1]
        for cte in ctes:
            cte.outputs()
        return scope

    def _cte_outputs(self, node: exp.CTE, scope: Scope) -> list[Field]:
        return self._listed(node.args["alias"], self.statement(node.this, scope))

    def _listed(self, alias: exp.TableAlias, fields: list[Field]) -> list[Field]:
        """The fields under an alias's column list, as in `AS t (a, b)`."""
        nodes = [n.this if isinstance(n, exp.ColumnDef) else n for n in alias.columns]
        return [Field(self._names.define(n, column=True)) for n in nodes] + fields[len(nodes) :]

    def _select(self, node: exp.Select, scope: Scope) -> list[Field]:
        self._from(node, scope)
        outputs = self._projections(node, scope)
        self._order(node, scope, outputs)
        self._rest(node, scope, "from_", "joins", "expressions", "order", "distinct")
        return outputs

    def _combined(self, node: exp.Expr, scope: Scope) -> list[Field]:
        outputs = self.statement(node.this, scope)
        if isinstance(node, exp.SetOperation):
            others = self.statement(node.expression, scope)
            if node.args.get("by_name"):
                outputs = _by_name(outputs, others)
        # SQLite lets ORDER BY name a column of any branch, with its qualifier too.
        selects = [self._scopes[id(branch)] for branch in branches(node)]
        scope.sources = [source for select in selects for source in select.sources]
        scope.aliases = [f for branch in branches(node) for f in self._outputs[id(branch)]]
        scope.aliases += [field for select in selects for field in select.row.old]
        self._order(node, scope, outputs)
        self._rest(node, scope, "this", "expression", "order", "joins", "alias")
        return outputs

    def _from(self, node: exp.Expr, scope: Scope) -> None:
        if clause := node.args.get("from_"):
            self._add(clause.this, scope)
        for join in node.args.get("joins") or []:
            self._join(join, scope)

    def _join(self, join: exp.Join, scope: Scope) -> None:
        left = scope.row
        right = self._add(join.this, scope)
        self._rest(join, scope, "this", "using")
        scope.row = self._names.join(join, left, right)

    def _add(self, node: exp.Expr, scope: Scope) -> Row:
        """Add one entry of FROM, with the joins that hang on it, and return what it offers."""
        before = scope.row
        nested = isinstance(node, exp.Subquery) and _is_join(node.this)
        if nested and not node.alias:
            scope.row = Row()
            self._add(node.this, scope)
        else:
            source = self._source(node, scope)
            scope.sources.append(source)
            scope.row = Row(source.fields, source.fields)
        for join in node.args.get("joins") or []:
            self._join(join, scope)
        own, scope.row = scope.row, Row(before.old + scope.row.old, before.new + scope.row.new)
        return own

    def _source(self, node: exp.Expr, scope: Scope) -> Source:
        body = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(body, exp.Table) and isinstance(body.this, exp.Identifier):
            source = self._table(body, scope)
        elif isinstance(body, exp.Subquery) and _is_join(body.this):
            source = Source(None, fields=self._add(body.this, Scope(scope)).old)
        elif isinstance(body, exp.Subquery):
            lateral = body is not node or self._names.dialect == "duckdb"
            fields = self.statement(body.this, scope if lateral else Scope(scope.outer))
            source = Source(None, fields=fields, opaque=not fields)
        else:
            called = (body.this if isinstance(body, exp.Table) else body).name.lower()
            source = Source(Name(called, called, called) if called else None, opaque=True)
            self._rest(body, replace(scope, sources=[*scope.sources, source]), "alias", "joins")
        if alias := node.args.get("alias") or body.args.get("alias"):
            if alias.this:
                source.name = self._names.define(alias.this, column=False)
            source.fields = self._listed(alias, source.fields)
        source.fields = [Field(f.name, source, f.origin) for f in source.fields]
        return source

    def _table(self, node: exp.Expr, scope: Scope) -> Source:
        key = self._names.key(node.this)
        if not node.args.get("db") and (cte := scope.cte(key)):
            fields = cte.outputs()
            source = Source(cte.name, fields=fields, opaque=not fields)
        elif isinstance(node, exp.Table) and (table := self._names.find_table(node)):
            source = self._names.table_source(table)
        else:
            source = Source(Name(key, key, key), opaque=True)
        if source.name:
            self._names.write(node.this, source.name)
        return source

    def _projections(self, node: exp.Expr, scope: Scope) -> list[Field]:
        outputs: list[Field] = []
        aliases: list[Field] = []
        if self._names.dialect == "duckdb":  # The only engine where a projection sees aliases.
            scope.aliases = aliases
        for projection in node.expressions:
            if isinstance(projection, (exp.Star, exp.Column)) and projection.is_star:
                outputs += self._names.star(projection, scope, outputs)
                self._rest(_star_of(projection), scope)
            elif isinstance(projection, exp.Alias):
                self._expression(projection.this, scope)
                aliases.append(Field(self._names.alias(projection, scope)))
                outputs.append(aliases[-1])
            elif isinstance(column := projection.unnest(), exp.Column):
                outputs.append(self._names.projected(column, scope, outputs))
            else:
                self._expression(projection, scope)
                outputs.append(Field(self._implied_name(projection, scope)))
        scope.aliases = aliases
        return outputs

    def _implied_name(self, node: exp.Expr, scope: Scope) -> Name:
        """PostgreSQL names a cast after its column."""
        while isinstance(node, exp.Cast):
            node = node.this
        if self._names.dialect == "postgres" and isinstance(node, exp.Column):
            field = self._names.column(node, scope)
            return field.name if field else _NAMELESS
        return _NAMELESS

    def _order(self, node: exp.Expr, scope: Scope, outputs: Sequence[Field]) -> None:
        """In ORDER BY and DISTINCT ON, a bare name that stands alone is first of all an output."""
        order, distinct = node.args.get("order"), node.args.get("distinct")
        terms = [ordered.this for ordered in order.expressions] if order else []
        if isinstance(distinct, exp.Distinct) and distinct.args.get("on"):
            terms += distinct.args["on"].expressions
        for term in terms:
            while isinstance(term, (exp.Paren, exp.Collate)):
                term = term.this
            if isinstance(term, exp.Column) and not term.table:
                self._names.ordered(term.this, scope, outputs)
            else:
                self._expression(term, scope)

    def _rest(self, node: exp.Expr, scope: Scope, *done: str) -> None:
        for child in node.iter_expressions():
            if child.arg_key not in (*done, "with_", "returning"):
                self._expression(child, scope)

    def _expression(self, root: exp.Expr, scope: Scope) -> None:
        for node in root.dfs(prune=lambda n: isinstance(n, (exp.Query, exp.Column))):
            if isinstance(node, exp.Query):
                self.statement(node, scope)
            elif isinstance(node, exp.Column):
                self._column(node, scope)
            elif isinstance(node, exp.Table) and isinstance(node.parent, exp.Lock):
                self._names.source(node.parts, scope)
            elif isinstance(node, exp.Anonymous) and node.name.upper() == "VALUES":  # MySQL
                for name in node.expressions:
                    self._names.write_field(name, scope.find(self._names.key(name), "old"))

    def _column(self, node: exp.Column, scope: Scope) -> None:
        if self._names.dialect == "sqlite" and node.arg_key == "field":  # x IN table
            self._table(exp.Table(this=node.this.copy()), scope)
        elif self._names.column(node, scope) is None:
            self._names.row_field(node, scope)


def _is_join(node: exp.Expr) -> bool:
    """Whether parentheses in FROM hold tables, not a query."""
    if isinstance(node, exp.Subquery):
        return bool(node.alias or node.args.get("joins")) or _is_join(node.this)
    return isinstance(node, exp.Table)


def _star_of(node: exp.Expr) -> exp.Expr:
    return node.this if isinstance(node, exp.Column) else node


def _by_name(left: list[Field], right: list[Field]) -> list[Field]:
    for a in left:
        if any((a.name.old == b.name.old) != (a.name.new == b.name.new) for b in right):
            raise ParseError(f"UNION BY NAME no longer pairs {a.name.old!r}; give it an alias")
    known = {field.name.old for field in left}
    return left + [field for field in right if field.name.old not in known]
