"""Change one value of a question, and the same value in its golds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from sqlglot import exp

from pytest_t2sql.core.schema import Column, Table
from pytest_t2sql.core.seeds import shuffled
from pytest_t2sql.sql.names import is_sensitive
from pytest_t2sql.variants.english import is_word, singular
from pytest_t2sql.variants.jqe.trials import is_clean
from pytest_t2sql.variants.twin.subject import (
    INEQUALITIES,
    DoubtError,
    Draft,
    Gold,
    Subject,
    holds_text,
    swapped,
    table_node,
)

_READ = 200
"""How many of a column's commonest values are looked at."""
_TRIED = 6
_STEPS = (1, -1, 2, -2, 3, -3)
SPELLED = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = re.compile(r"(0|[1-9]\d*)(\.\d+)?")
_YEAR = r"(?:19|20)\d\d"
_SPAN = re.compile(r"([-+]?)(\d+)( (?:minute|hour|day|week|month|year)s?)", re.I)
_PATTERN = re.compile(r"(%?)([^%_]+)(%?)")
_PLAIN = re.compile(r"(?:[A-Z0-9À-Þ][\w.-]*(?: (?=[A-Z0-9À-Þ])|$)){1,4}|[^\W\d_]+(?<!ed)")
"""A value that is seen as one without quotes. "Shipped" could be a verb, or a column's date."""
_VAGUE = re.compile(r"all|any|other|unknown|total|new|old|no|yes|true|false|default", re.I)
_BEFORE_A_STATE = re.compile(r"\b(is|are|was|were|been|still|the|all|many|of|for|an?|from) $", re.I)
_PREPOSITION = re.compile(r" (to|by|from|with|at|on|in|during|since|before|after|last|this)\b")
_OBJECT = re.compile(r" (an?|any|their|its)\b")
_TODAY = re.compile(r"\b((this|last|current) year|today|now|so far|to date)\b", re.I)
_ANY_YEARS = re.compile(rf"{_YEAR}($|%|-\d\d($|-?%|-(01|30|31)))")
"""A date that means the same in another year, as the Monday of week 10 does not."""
_TESTS = (exp.EQ, exp.NEQ, exp.In, exp.Between, exp.Like, exp.ILike, *INEQUALITIES)
_WRAPPERS = (exp.Cast, exp.Paren, exp.Lower, exp.Upper)


@dataclass(frozen=True)
class Use:
    """A constant of a gold, parted into the value that a question would name and the rest."""

    gold: Gold
    node: exp.Expr
    value: str
    form: str = "{}"

    @classmethod
    def of(cls, gold: Gold, node: exp.Expr) -> Use:
        use = cls(gold, node, node.name)
        is_pattern = isinstance(use.test, exp.Like | exp.ILike)
        if found := (_PATTERN if is_pattern else _SPAN).fullmatch(node.name):
            return cls(gold, node, found[2], f"{found[1]}{{}}{found[3]}")
        return use

    @property
    def test(self) -> exp.Expr | None:
        """What the constant is an operand of."""
        parent = self.node.parent
        while isinstance(parent, _WRAPPERS):
            parent = parent.parent
        return parent

    @property
    def tested(self) -> exp.Expr | None:
        """What it is compared with."""
        test = self.test
        is_test = isinstance(test, _TESTS) and not any(n is self.node for n in test.this.walk())
        return test.this if test and is_test else None

    @property
    def is_span(self) -> bool:
        """Whether it is a length of time."""
        is_modifier = not self.tested and _SPAN.fullmatch(self.node.name)
        return isinstance(self.test, exp.Interval) or bool(is_modifier)

    @property
    def is_amount(self) -> bool:
        """Whether any number could stand here, and not only one that is stored."""
        tested = self.tested
        is_bound = tested and isinstance(self.test, (exp.Between, *INEQUALITIES))
        is_free = is_bound or (tested and tested.find(exp.AggFunc)) or self.is_span
        return bool(_NUMBER.fullmatch(self.value) and (is_free or isinstance(self.test, exp.Limit)))

    def goes_with(self, other: Use) -> bool:
        """Whether both are about the same thing."""
        if self.tested and other.tested:
            return self.gold.same(self.tested, other.tested)
        return (self.is_span and other.is_span) or self.test is other.test

    def holding(self, value: str) -> exp.Expr:
        return exp.Literal(this=self.form.format(value), is_string=not self.node.is_number)


def value_changes(subject: Subject) -> Iterator[Callable[[], Iterator[Draft]]]:
    """For each value that the question and its golds share, what drafts its twins."""
    uses = [Use.of(gold, node) for gold in subject.golds for node in gold.constants]
    values = shuffled({use.value for use in uses}, subject.context.seed, subject.question)
    for value in sorted(values, key=lambda value: bool(_NUMBER.fullmatch(value))):
        if mentions(value, subject.question):
            yield partial(_other_values, subject, value, uses)
    if any(re.match(f"{_YEAR}[-%]", use.node.name) for use in uses):
        yield partial(_other_years, subject, uses)


def mentions(value: str, text: str) -> list[re.Match[str]]:
    """Wherever the text may mean the value, even as the start of a word: "Asian", "dogs"."""
    if not _NUMBER.fullmatch(value):
        pattern = re.escape(value) + r"(?!\w)" * (len(value) < 3)
        flags = re.I if len(value) > 2 else re.NOFLAG
        return list(re.finditer(rf"(?<!\w){pattern}", text, flags)) if value.strip() else []
    number = Decimal(value)
    forms = [value, f"{number:,}", *(w for n, w in enumerate(SPELLED) if n == number)]
    either = "|".join(map(re.escape, forms))
    return list(re.finditer(rf"(?<!\w)(?<!\d[.,])(?:{either})(?!\w|[.,]\d)", text, re.I))


def _other_values(subject: Subject, value: str, every: Sequence[Use]) -> Iterator[Draft]:
    uses = [use for use in every if use.value == value]
    mention = _only_mention(subject, value)
    _check_uses(subject, uses, every)
    if re.fullmatch(_YEAR, value):
        _check_today(subject)
    is_stored = not uses[0].is_amount
    news = _stored(subject, uses[0], mention) if is_stored else _nearby(value, mention[0])
    is_alone = all(use.value == value for use in every if use.tested) and isinstance(
        uses[0].test, exp.EQ | exp.Like | exp.ILike
    )
    for new in news:
        if mentions(new, f"{subject.question}\n{subject.background}"):
            continue
        span, said = _worded(subject, mention, new)
        swaps = ([(u.node, u.holding(new)) for u in uses if u.gold is g] for g in subject.golds)
        if is_stored and is_alone and (not new.isdigit() or re.fullmatch(_YEAR, new)):
            followup = (
                f"And for {said if said != new or not _quotes(subject, span) else repr(new)}?"
            )
        else:
            followup = f"And with {said} instead of {mention[0]}?"
        yield subject.draft(span, said, swaps, followup)


def _only_mention(subject: Subject, value: str) -> re.Match[str]:
    """The one place where the question has the value, as a whole and as nothing but a value."""
    mention, *others = mentions(value, subject.question)
    if others or mentions(value, subject.background):
        raise DoubtError("the value is named more than once, or in the evidence")
    said, before, after = mention[0], *_around(subject, mention.span())
    if _quotes(subject, mention.span()):
        return mention
    is_quoted = any(q.start() < mention.start() < q.end() for q in subject.prose.quoted)
    if is_quoted or re.search(r"\w[-/:.]$", before) or re.match(r"\w|[-/:.]\w", after):
        raise DoubtError("the value is only part of a word or of a longer value")
    if _NUMBER.fullmatch(value):
        if said.isalpha() and not subject.is_english:
            raise DoubtError("the question is not in English")
        return mention
    beside = re.findall(r"(?<=[^.?!] )([A-Z]\w*) $", before) + re.findall(r"^ ([A-Z]\w*)", after)
    # "Lyon, France" cannot become "Bern, France", unless the gold tests both.
    tested = " ".join(node.name for node in subject.golds[0].constants)
    beside += [word for word in re.findall(r"^, ([A-Z]\w+)", after) if word not in tested]
    if not said.islower() and subject.is_english and not all(map(subject.is_a_name, beside)):
        raise DoubtError("the value is only part of a word or of a longer value")
    is_verb = said.endswith(("ed", "ing")) and said.islower()
    if is_verb and _BEFORE_A_STATE.search(before) and not _PREPOSITION.match(after):
        is_verb = False
    is_verb = is_verb or bool(said.islower() and _OBJECT.match(after))
    is_common = said.islower() or not before
    if (
        is_verb
        or len(said) < 2
        or _VAGUE.fullmatch(said)
        or (is_common and subject.is_a_name(said))
    ):
        raise DoubtError("the value could be an ordinary word of the question")
    if said.islower() and (not subject.is_english or (len(said) < 3 and is_word(said))):
        raise DoubtError("the value could be an ordinary word of the question")
    return mention


def _around(subject: Subject, span: tuple[int, int]) -> tuple[str, str]:
    return subject.question[: span[0]], subject.question[span[1] :]


def _quotes(subject: Subject, span: tuple[int, int]) -> bool:
    """Whether quotes enclose just this span."""
    return any((q.start() + 1, q.end() - 1) == span for q in subject.prose.quoted)


def _check_uses(subject: Subject, uses: Sequence[Use], every: Sequence[Use]) -> None:
    """Each gold must have the value for one purpose, and nothing else that depends on it."""
    for gold in subject.golds:
        own = [use for use in uses if use.gold is gold]
        if not own or not all(use.tested or use.is_amount for use in own):
            raise DoubtError("a gold does not simply compare something with the value")
        if own[0].is_span or re.fullmatch(_YEAR, own[0].value):
            _check_divisors(gold)
        if not all(own[0].goes_with(use) and use.is_amount == uses[0].is_amount for use in own):
            raise DoubtError("the gold has the value twice, in different senses")
        for other in (use for use in every if use.gold is gold and use.value != own[0].value):
            is_unsaid = own[0].goes_with(other) and not mentions(other.value, subject.question)
            if (is_unsaid and other.value != "now") or mentions(own[0].value, other.value):
                raise DoubtError("another value of the gold depends on this one")


def _check_today(subject: Subject) -> None:
    if _TODAY.search(subject.question):
        raise DoubtError("the question ties its year to today")


def _check_divisors(gold: Gold) -> None:
    """The 24 of a monthly average over two years would have to change with them."""
    divisors = (each.right.unnest() for each in gold.tree.find_all(exp.Div))
    if any(each.is_number and float(each.name) not in (1, 100, 1000) for each in divisors):
        raise DoubtError("the gold divides by a number that may depend on the span of time")


def _nearby(value: str, said: str) -> list[str]:
    """Numbers that are as round as this one. Below 2, the nouns around it would have to change."""
    number = Decimal(value)
    if number in (0, 1):
        raise DoubtError("0 and 1 are worded unlike other numbers")
    digits = number.normalize().as_tuple()
    step = 1 if re.fullmatch(_YEAR, value) else Decimal(10) ** int(digits.exponent)
    near = (number + step * times for times in _STEPS)
    least, most = 2 if number > 1 else step, len(SPELLED) - 1 if said.isalpha() else 10 * number
    return [f"{each:f}" for each in near if least <= each <= most]


def _place(use: Use) -> tuple[exp.Expr, Table, Column]:
    if not (use.tested and (place := use.gold.column(use.tested))):
        raise DoubtError("the value is not compared with a stored column")
    return use.tested, *place


def _stored(subject: Subject, use: Use, mention: re.Match[str]) -> Iterator[str]:
    """The commonest other values among the rows that meet the gold's other conditions."""
    tested, table, column = _place(use)
    if is_sensitive(table.name, column.name):
        raise DoubtError(f"the values of {table.key}.{column.name} may be private")
    test = use.test or tested
    test = test.parent if isinstance(test.parent, exp.Not) else test
    select = swapped(test.parent_select or use.gold.tree, [(test, exp.true().eq(exp.true()))])
    rows = use.gold.rows_of(select, tested).group_by("1").order_by("COUNT(*) DESC", "1")
    cells = [row[0] for row in subject.look_up(rows.limit(_READ)).rows if row[0] is not None]
    values = [str(cell) for cell in cells]
    spellings = Counter(value.strip().casefold() for value in values)
    if "%" in use.form:
        values = _parts(use, values)
    fit = [
        value
        for value in values
        if is_clean(value) and spellings[value.casefold()] <= 1 and not _VAGUE.fullmatch(value)
        if _looks_alike(use.value, value) and not subject.is_a_name(value)
    ]
    if _NUMBER.fullmatch(use.value):
        spelled = map(str, range(2, len(SPELLED)))
        fit = [value for value in fit if (Decimal(value) == 1) == (Decimal(use.value) == 1)]
        fit = [value for value in spelled if value in fit] if mention[0].isalpha() else fit
    for value in sorted(fit, key=lambda value: not _PLAIN.fullmatch(value))[:_TRIED]:
        # "Luxembourg" may not take the place of "France" where it is a city too.
        if not _is_elsewhere(subject, use, value) or _is_elsewhere(subject, use, use.value):
            yield value


def _parts(use: Use, values: Sequence[str]) -> list[str]:
    """What else a LIKE could look for: whole values if the gold does, or else their words."""
    lowered = [value.lower() for value in values]
    if use.value.lower() in lowered:
        return [value for value in values if sum(value.lower() in each for each in lowered) == 1]
    place = {"{}%": slice(1), "%{}": slice(-1, None)}.get(use.form, slice(None))
    found = (word for value in values for word in value.split()[place] if word.isalpha())
    words = [word for word in dict.fromkeys(found) if len(word) > 3]
    return words if len(use.value) > 2 and use.value.isalpha() else []


def _looks_alike(old: str, new: str) -> bool:
    """A code takes the place of a code, a name that of a name, and a number that of a number."""

    def looks(text: str) -> tuple[bool, ...]:
        return text.isupper(), bool(_NUMBER.fullmatch(text)), any(map(str.isdigit, text))

    return looks(old) == looks(new) and (len(new) > 1 or len(old) == 1 or new.isdigit())


def _any_row(table: Table, condition: exp.Expr) -> exp.Select:
    return exp.select("1").from_(table_node(table)).where(condition).limit(1)


def _is_elsewhere(subject: Subject, use: Use, value: str) -> bool:
    """Whether another column of the table has this text."""
    _, table, column = _place(use)
    others = [each for each in table.columns if holds_text(each) and each != column]
    tests = [exp.column(each.name, quoted=True).eq(exp.Literal.string(value)) for each in others]
    if not tests or _NUMBER.fullmatch(value):
        return False
    return bool(subject.look_up(_any_row(table, exp.or_(*tests))).rows)


def _worded(subject: Subject, mention: re.Match[str], new: str) -> tuple[tuple[int, int], str]:
    """The span of the question that gives way, and what it says of the new value."""
    (start, end), said = mention.span(), mention[0]
    before, after = _around(subject, (start, end))
    if _NUMBER.fullmatch(new):
        if said.isalpha():
            word = SPELLED[int(Decimal(new))]
            return (start, end), word.title() if said.istitle() else word
        return (start, end), f"{Decimal(new):,}" if "," in said else new
    if _quotes(subject, (start, end)):
        return (start, end), new
    # "Still pending" and "the Netherlands" have a word that suits no other value.
    following = "".join(re.findall(r"^ (\w+)", after)).lower()
    has_a_noun = following and (subject.is_a_name(following) or singular(following) != following)
    lead = re.search(r"\bstill $" if said.islower() or has_a_noun else r"\bthe $", before)
    return (lead.start() if lead else start, end), new if _PLAIN.fullmatch(new) else f"'{new}'"


def _other_years(subject: Subject, every: Sequence[Use]) -> Iterator[Draft]:
    """ "In 2024" is often a range of dates, whose ends move together."""
    years = list(re.finditer(rf"\b{_YEAR}\b", f"{subject.question}\n{subject.background}"))
    dates = [use for use in every if re.match(f"{_YEAR}($|[-%])", use.node.name)]
    if len(years) != 1 or years[0].end() > len(subject.question):
        raise DoubtError("the question does not name the one year of the gold's dates")
    year, texts = int(years[0][0]), [use.node.name for use in dates]
    is_in_each = all(any(use.gold is gold for use in dates) for gold in subject.golds)
    if not is_in_each or any(abs(int(t[:4]) - year) > 1 or not _ANY_YEARS.match(t) for t in texts):
        raise DoubtError("the gold's dates do not follow from the year alone")
    _check_today(subject)
    for gold in subject.golds:
        _check_divisors(gold)
    for shift in (-1, 1, -2):
        moved = [(use, f"{int(t[:4]) + shift}{t[4:]}") for use, t in zip(dates, texts, strict=True)]
        swaps = (
            [(u.node, replace(u, form="{}").holding(text)) for u, text in moved if u.gold is gold]
            for gold in subject.golds
        )
        new = str(year + shift)
        is_whole = re.search(r"\b(in|for|of|during|year) $", subject.question[: years[0].start()])
        followup = f"And for {new}?" if is_whole else f"And with {new} instead of {year}?"
        yield subject.draft(years[0].span(), new, swaps, followup)
