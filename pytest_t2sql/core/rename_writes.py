"""Walk INSERT, UPDATE, DELETE and MERGE for a renaming."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from pytest_t2sql.core.rename_queries import QueryWalk
from pytest_t2sql.core.rename_scope import Field, Name, Row, Scope, Source
from pytest_t2sql.core.sql import WRITES


class StatementWalk(QueryWalk):
    """Takes writes as well as queries, since either may stand inside the other."""

    def _body(self, node: exp.Expr, scope: Scope) -> list[Field]:
        return self._write(node, scope) if isinstance(node, WRITES) else super()._body(node, scope)

    def _write(self, node: exp.Expr, scope: Scope) -> list[Field]:
        target = node.this.this if isinstance(node.this, exp.Schema) else node.this
        if isinstance(node, exp.Insert):
            return self._insert(node, target, scope)
        self._add(target, scope)
        written = scope.row.old
        self._from(node, scope)
        using = node.args.get("using") or []
        for source in using if isinstance(using, list) else [using]:
            self._add(source, scope)
        for table in node.args.get("tables") or []:
            self._names.source(table.parts, scope)
        for assignment in node.expressions:
            self._assignment(assignment, written, scope)
        for when in node.args["whens"].expressions if node.args.get("whens") else []:
            self._when(when, written, scope)
        self._rest(node, scope, "this", "from_", "using", "tables", "expressions", "whens")
        return self._returning(node, scope)

    def _insert(self, node: exp.Insert, target: exp.Expr, scope: Scope) -> list[Field]:
        select = node.expression
        if select:
            self.statement(select, Scope(scope.outer))
        source = self._table(target, Scope())
        alias = target.args.get("alias")
        listed = node.this.expressions or (alias and alias.columns) or []
        for column in listed:
            self._names.write_field(column, source.fields)
        if alias and alias.this:
            source.name = self._names.define(alias.this, column=False)
        scope.sources, scope.row = [source], Row(source.fields, source.fields)
        if conflict := node.args.get("conflict"):
            proposed = select.alias.lower() if select and select.alias else "excluded"
            scope.sources.append(Source(Name(proposed, proposed, proposed), None, source.fields))
            for assignment in conflict.expressions:
                self._assignment(assignment, source.fields, Scope(self._beside(select, scope)))
            self._rest(conflict, scope, "expressions")
        self._rest(node, scope, "this", "expression", "conflict")
        return self._returning(node, scope)

    def _beside(self, select: exp.Expr | None, scope: Scope) -> Scope:
        """MySQL's ON DUPLICATE KEY UPDATE also sees the tables of the inserted query."""
        if self._names.dialect == "mysql" and isinstance(select, exp.Select):
            return replace(scope, outer=self._scopes[id(select)])
        return scope

    def _when(self, when: exp.When, written: list[Field], scope: Scope) -> None:
        action = when.args["then"]
        if isinstance(action, exp.Update):
            for assignment in action.expressions:
                self._assignment(assignment, written, scope)
        elif isinstance(action, exp.Insert):
            for column in action.this.find_all(exp.Identifier) if action.this else []:
                self._names.write_field(column, written)
            incoming = [field for field in scope.row.old if field not in written]
            self._rest(action, replace(scope, row=Row(incoming, incoming)), "this")
        self._rest(when, scope, "then")

    def _assignment(self, node: exp.Expr, written: list[Field], scope: Scope) -> None:
        if not isinstance(node, exp.EQ):
            self._expression(node, scope)
            return
        for column in node.this.find_all(exp.Column):
            if column.table or not self._names.write_field(column.this, written):
                self._names.column(column, scope)
        self._expression(node.expression, scope)

    def _returning(self, node: exp.Expr, scope: Scope) -> list[Field]:
        clause = node.args.get("returning")
        return self._projections(clause, scope) if clause else []
