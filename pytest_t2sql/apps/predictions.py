"""An app whose answers were saved beforehand."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_t2sql.apps.app import App
from pytest_t2sql.core.errors import OutageError
from pytest_t2sql.core.request import Answer, Request


class Predictions(App):
    """Gives every item of a case that case's answer. Text is read as a raw reply."""

    is_saved = True

    def __init__(self, answers: Mapping[str, str | Answer], *, reads_schema: bool = True) -> None:
        self._answers = answers
        self.reads_schema = reads_schema

    def answer(self, request: Request) -> str | Answer:
        if request.case_id not in self._answers:
            raise OutageError(f"there is no prediction for the case {request.case_id!r}.")
        return self._answers[request.case_id]
