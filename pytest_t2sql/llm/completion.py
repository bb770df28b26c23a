"""What a model wrote, and what that cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    refused: bool = False
    """The endpoint marked the text as a refusal."""
