"""Sets of rules: a few that cover them all, and any number that Hypothesis draws."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis import strategies as st

from pytest_t2sql.explore.rules import AT_ONCE, Rule

_SPARE = 3
"""Hypothesis often draws an example twice, or one that is too simple to be new."""


def covering(rules: Sequence[Rule]) -> list[list[Rule]]:
    """Every rule once, in as few sets of one scope as can be. The scopes take turns."""
    seen: Counter[str] = Counter()
    sets: dict[tuple[int, str], list[Rule]] = defaultdict(list)
    for rule in rules:
        turn = seen[rule.kind] // AT_ONCE.get(rule.kind, len(rules))
        sets[turn, rule.scope].append(rule)
        seen[rule.kind] += 1
    return [sets[key] for key in sorted(sets, key=lambda key: key[0])]


@st.composite
def rule_sets(draw: st.DrawFn, rules: Sequence[Rule]) -> list[Rule]:
    """Any rules that go together, perhaps none. It shrinks towards fewer."""
    chosen = {rule for rule in rules if rule.kind not in AT_ONCE and draw(st.booleans())}
    for kind, most in AT_ONCE.items():
        if rivals := [rule for rule in rules if rule.kind == kind]:
            chosen.update(draw(st.lists(st.sampled_from(rivals), max_size=most)))
    return [rule for rule in rules if rule in chosen]


def combinations(rules: Sequence[Rule], count: int, salt: str) -> list[list[Rule]]:
    """Up to `count` different sets of several rules, which are the same for the same `salt`."""
    drawn: dict[tuple[Rule, ...], None] = {}

    @seed(salt)
    @settings(
        # Nothing is taken from the profile that the user's own tests run under.
        parent=settings.get_profile("default"),
        max_examples=count * _SPARE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(rule_sets(rules))
    def collect(chosen: list[Rule]) -> None:
        if len(chosen) > 1:
            drawn[tuple(chosen)] = None

    collect()
    # The largest try the most rules together, and shrinking takes them apart again.
    return [list(each) for each in sorted(drawn, key=len, reverse=True)[:count]]
