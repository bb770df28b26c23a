"""List the perturbations that apply to a case."""

from __future__ import annotations

from pytest_t2sql.core.case import Case
from pytest_t2sql.variants.family import Context
from pytest_t2sql.variants.sage.columns import irrelevant_columns, relevant_columns
from pytest_t2sql.variants.sage.notes import column_perturbations
from pytest_t2sql.variants.sage.options import Scope
from pytest_t2sql.variants.sage.perturbation import Perturbation
from pytest_t2sql.variants.sage.question import question_perturbations


def perturbations(case: Case, scope: Scope, context: Context) -> tuple[Perturbation, ...]:
    """Each changes the case when applied alone, and any of them together keep its meaning."""
    if scope == "query":
        return tuple(question_perturbations(case, context))
    columns = relevant_columns if scope == "relevant" else irrelevant_columns
    return tuple(
        step
        for table, column in columns(case, context)
        for step in column_perturbations(table, column, context)
    )
