"""Tokens set as people write them: (this) rather than -LRB- this -RRB-."""

from collections.abc import Sequence

_SPELLINGS = {"``": "“", "''": "”", "`": "‘"} | {
    f"-{side}{shape}B-": bracket
    for shape, pair in {"R": "()", "S": "[]", "C": "{}"}.items()
    for side, bracket in zip("LR", pair, strict=True)
}
_NO_SPACE_AFTER = frozenset("([{<“‘$£/（《「『。，、；：！？")
_NO_SPACE_BEFORE = frozenset(
    [*")]}>”’.,;:!?%/。，、；：！？）》」』", "...", "n't", "'s", "'m", "'d", "'ll", "'re", "'ve"]
)


def spell(tokens: Sequence[str]) -> list[str]:
    """Undo the Penn Treebank's names for quotes and brackets."""
    words, quoting = [], False
    for token in tokens:
        words.append("’" if quoting and token == "'" else _SPELLINGS.get(token, token))
        quoting = token == "`" or (quoting and token != "'")
    return words


def typeset(tokens: Sequence[str]) -> list[tuple[str, str]]:
    """Each token's spelling, and the space that follows it, if any."""
    words = spell(tokens)
    return [
        (word, "" if word in _NO_SPACE_AFTER or following.lower() in _NO_SPACE_BEFORE else " ")
        for word, following in zip(words, [*words[1:], ""], strict=False)
    ]
