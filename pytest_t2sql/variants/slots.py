"""List a case's slots, which needs no model and no query."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pytest_t2sql.core.case import Case, Slot
from pytest_t2sql.core.seeds import shuffled
from pytest_t2sql.core.settings import Pairing
from pytest_t2sql.core.variant import Variant
from pytest_t2sql.variants.family import Context, Family


class Original(Family):
    name = "original"

    def slots(self, case: Case) -> Sequence[str]:
        return ("original",)

    def write(self, case: Case, slot: str, context: Context) -> Variant:
        return Variant(change="", written_by="user")


class Paraphrase(Family):
    name = "paraphrase"

    def slots(self, case: Case) -> Sequence[str]:
        return [f"paraphrase-{number}" for number, _ in enumerate(case.paraphrases, 1)]

    def write(self, case: Case, slot: str, context: Context) -> Variant:
        question = case.paraphrases[self.slots(case).index(slot)]
        return Variant(
            change=f"reworded from: {case.question}", question=question, written_by="user"
        )


def slots_of(
    case: Case, families: Iterable[Family], roles: Sequence[str], pairing: Pairing, seed: int
) -> list[Slot]:
    plain = [Slot(case, name, family.name) for family in families for name in family.slots(case)]
    if case.refuse or not roles:
        return plain
    if pairing.per_case != "all":
        drawn = shuffled(roles, seed, "roles", case.id)[: pairing.per_case]
        roles = [role for role in roles if role in drawn]
    wanted = {"original", *pairing.variants}
    paired = [slot for slot in plain if slot.variant in wanted or slot.family in wanted]
    return plain + [Slot(case, s.variant, s.family, role) for role in roles for s in paired]
