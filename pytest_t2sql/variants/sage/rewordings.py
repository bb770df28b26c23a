"""Rules that say an English question another way. Each holds back unless it is sure."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from pytest_t2sql.variants.sage.english import outside_quotations


@dataclass(frozen=True)
class Rewording:
    kind: Literal["opening", "phrase"]
    name: str
    pattern: str
    """Case matters, so that a name such as More Than Words never matches."""
    replacement: str
    unless: str = ""
    """A pattern of questions that the rule would make ungrammatical or ambiguous."""
    gold_has: str = ""
    """A word of the gold that confirms the sense in which the phrase is meant."""

    def applied_to(self, question: str) -> str:
        return outside_quotations(question, self._reword)

    def _reword(self, text: str) -> str:
        if self.unless and re.search(self.unless, text):
            return text
        return re.sub(self.pattern, self.replacement, text)


_WH = "what|which|who|whom|how|where|when|why"
_AUXILIARY = "is|are|was|were|has|have|had|can|could|will|would|should|do|does|did"
_FETCH = "(?:[Ll]ist|[Ss]how|[Ff]ind|[Rr]eturn|[Gg]ive|[Dd]isplay|[Gg]et)"
_REST = r"([^?.!]*[^?.!\s])\s*"
"""The rest of a question that is one sentence."""
_NUMBER = r"(?=[$€£]?\d|(?:one|two|three|four|five|six|seven|eight|nine|ten)\b)"
_UNQUALIFIED = r"(?<!\bno )(?<!\bnot )(?<!\bor )(?<!\d )(?<!% )(?<!times )(?<!much )(?<!far )\b"

_SECOND_CLAUSE = (
    rf"(?:,|\band|\bor|\balso|;) (?:\w+ )?(?:{_WH}|{_FETCH}|order|sort)\b"
    rf"|[,;:] (?:{_AUXILIARY})\b"
)
_LOOSE_END = r"\b(?:in|of|for|from|to|at|on|with|by|about|like|worth|called|named|\w+ing)\s*\?"
_INVERTED = (
    rf"\b(?:do|does|did|there|can|could|will|would|should)\b|{_LOOSE_END}"
    rf"|\b(?:{_AUXILIARY}) (?:the(?! (?:most|least|fewest|\w+est)\b)|each|every|we|you|they|he|she"
    r"|it|our|my|this|that|these|those|[A-Z]\w*|\W)(?!\w)"
    r"|\b(?:is|are|was|were|has|have|had) (?!been|not|never|ever|no |an? )(?:\w+ ){1,3}"
    r"(?:\w+ed|\w+ing|made|bought|sold|won|spent|paid|taken|written|had|got|sent|done)\b"
)
"""A verb before its subject cannot follow "tell me"."""

_WHAT_IS = rf"^[Ww]hat(?: is| are|'s) (?=the |all ){_REST}\?$"
_FETCH_THE = rf"^{_FETCH}(?: me)?(?= (?:the|all) )"
_NOT_A_NOUN = rf"{_SECOND_CLAUSE}|{_LOOSE_END}"
_NOT_INDIRECT = rf"{_SECOND_CLAUSE}|{_INVERTED}"

REWORDINGS = (
    Rewording("opening", "tell me", _WHAT_IS, r"Tell me \1.", _NOT_A_NOUN),
    Rewording("opening", "I'd like to know", _WHAT_IS, r"I'd like to know \1.", _NOT_A_NOUN),
    Rewording("opening", "can you give me", _WHAT_IS, r"Can you give me \1?", _NOT_A_NOUN),
    Rewording(
        "opening",
        "what is the number of",
        r"^[Hh]ow many (?!of )((?:[\w-]+ ){0,2}[\w-]+) (?:are there|exist)"
        r"((?: (?:in|for|with|from) [^?.!]*[^?.!\s])?)\s*\?$",
        r"What is the number of \1\2?",
        rf"{_SECOND_CLAUSE}|\b(?:that|which|who|in total)\b",
    ),
    Rewording(
        "opening", "tell me how many", rf"^[Hh]ow many {_REST}\?$", r"Tell me how many \1.",
        _NOT_INDIRECT,
    ),
    Rewording(
        "opening", "I need to know which", rf"^[Ww]hich {_REST}\?$", r"I need to know which \1.",
        _NOT_INDIRECT,
    ),
    # "Give the clerks a raise" fetches nothing.
    Rewording("opening", "provide", _FETCH_THE, "Provide", gold_has="select"),
    Rewording("opening", "pull up", _FETCH_THE, "Pull up", gold_has="select"),
    Rewording("opening", "work out", r"^[Cc]ount(?= the number of )", "Work out"),
    *(
        Rewording(
            "opening",
            f"could you {verb}",
            rf"^(?:Please )?(?i:{verb})(?= (?:the|all|each|every|me|names?|ids?) ){_REST}[.?]?$",
            rf"Could you {verb}\1?",
            rf"\b(?:and|also),? (?:{_WH}) (?:\w+ )?(?:{_AUXILIARY})\b|[,;] (?:also )?{_FETCH}\b",
        )
        for verb in ("list", "show", "find", "return", "give", "count")
    ),
    Rewording("phrase", "for every", r"^For each(?! (?:of|other|one)\b)(?= \w)", "For every"),
    Rewording("phrase", "no less than", rf"{_UNQUALIFIED}at least (?=[$€£]\d)", "no less than "),
    Rewording(
        "phrase", "no fewer than", rf"{_UNQUALIFIED}at least (?=\d+ [a-z]+s\b)", "no fewer than "
    ),
    Rewording("phrase", "no more than", rf"{_UNQUALIFIED}at most {_NUMBER}", "no more than "),
    Rewording(
        "phrase", "over", rf"{_UNQUALIFIED}(?:more|greater) than (?=[$€£]?(?!1\b)\d)", "over ",
        # "Worked over 3 years" may mean "during".
        r"than \S+ (?:second|minute|hour|day|week|month|year|time)s?\b|\b(?:by|for|in) more than",
    ),
    Rewording(
        "phrase", "below", r"\b(is|are|was|were) (?:less|lower|smaller) than (?=[$€£]?\d)",
        r"\1 below ",
    ),
    Rewording("phrase", "decreasing", r"(?<=\bin )descending(?= order\b)", "decreasing"),
    Rewording("phrase", "increasing", r"(?<=\bin )ascending(?= order\b)", "increasing"),
    Rewording("phrase", "according to", r"(?<=\bsorted )by\b", "according to"),
    Rewording(
        "phrase", "most frequent", r"(?<=\bthe )most common\b(?! (?:to|with)\b)", "most frequent"
    ),
    Rewording("phrase", "don't", r"\b(do|does|did) not\b(?! only)", r"\1n't"),
    Rewording(
        "phrase", "mean", r"(?<=\bthe )average(?= (?:[a-z]+ ){1,2}(?:of|for) )", "mean",
        unless=r"average.*average|average (?:and|or|of|for)\b", gold_has="avg",
    ),
    Rewording(
        "phrase", "count of", r"(?<=\bthe )number of(?= [a-z]+s\b)", "count of",
        unless=r"(?i)\bcount\b|\b(?:has|have|with|by) the number", gold_has="count",
    ),
)  # fmt: skip
