"""Raw text to sentences of tokens, spelled as in the Children's Book Test (Penn Treebank conventions)."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from cloze_reader.formats.layout import set_headings_apart, split_after_abbreviations

_HAN = "\u3400-\u9fff\uf900-\ufaff"
_HAN_RUN = re.compile(f"[{_HAN}]+")
_CHINESE_MARKS = "。！？，、；：“”‘’「」『』（）《》"
_CHINESE_TOKEN = re.compile(rf"[{_CHINESE_MARKS}]|[^\s{_CHINESE_MARKS}]+")

# Typographic marks as the ASCII that CBT uses. Soft hyphens and zero-width marks are dropped.
INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"
PLAIN_MARKS = str.maketrans(
    dict.fromkeys("“„«", " `` ")
    | dict.fromkeys("”»", " '' ")
    | dict.fromkeys("—–―", " -- ")
    | {"‘": "`", "’": "'", "ʼ": "'", "…": "...", "‐": "-", "‑": "-"}
    | dict.fromkeys(INVISIBLE, "")
)
BRACKETS = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
_CLITIC = r"(?i:n't|'(?:s|m|d|ll|re|ve))(?![^\W_])"
_CBT_TOKEN = re.compile(
    rf"""
    (?!\ )(?:
      (?!(?i:cannot|gonna|wanna|gotta))[A-Za-z]++(?=[\ ,])                  # most words, for speed
    | @entity\d+ | @placeholder | -[LR][RSC]B-
    | https?://[^\s"'<>()]*[\w/]
    | (?:Mrs?|Ms|Messrs|Mme|Mlle|Dr|Prof|Rev|St|Mt|Capt|Col|Gen|Lt|Sgt|Hon|Jr|Sr|Esq|Co|Inc|Ltd|MRS?|DR|ST)\.
    | (?:etc|viz|vs)\. | (?:[A-Za-z]\.){{2,}} | [A-HJ-Z]\.(?=\s+[A-Z])        # abbreviations and initials
    | \d+(?:[.,:/]\d+)+(?:-?[^\W_]+)?                                       # 1,000  3.5  10:30
    | (?i:can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b))
    | {_CLITIC} | (?i:'(?:em|till?|cause)\b | 't(?=(?:is|was)\b) | 't\b)
    | [^\W_]+?(?=(?i:n't)\b)                                                # the "do" of don't
    | [^\W_]+(?:[-_][^\W_]+ | (?!{_CLITIC})'[^\W_]+)*                       # plum-cake  o'clock
    | \.(?:\ ?\.){{2,}} | -{{2,}} | [?!]+ | `` | '' | _+ | \*+
    | \S
    )
    """,
    re.VERBOSE,
)
# CBT takes the stop of these abbreviations for the end of a sentence. In users' text we do not.
_TOKEN = re.compile(
    r"""
      (?:Gov|Sen|Rep|Maj|Adm|Det|Insp|Supt|Corp|Bros|Dept|Univ|Ave|Blvd|Rd|Ft|approx)\.
    | (?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|JAN|FEB|AUG|SEPT?|OCT|NOV|DEC)\.(?=,|\ ?\d|\ [a-z])
    | (?:Nos?|NO|Figs?|Vol|Art|Ch|pp?)\.(?=\ ?\d) | v\.(?=\ [A-Z]) | Ph\.D\.
    |"""
    + _CBT_TOKEN.pattern,
    re.VERBOSE,
)
_paragraphs = re.compile(r"\n\s*\n").split
_OPENS_AFTER = frozenset("([{-\"'`")
_SENTENCE_END = re.compile(r"\.|[?!]+|[。！？]+")
_CLOSERS = frozenset(["''", "'", ")", "]", "}", "-RRB-", "-RSB-", "-RCB-", "”", "’", "」", "』", "）"])


def tokenise(text: str, whole: Collection[str] = (), *, as_cbt: bool = False) -> list[list[str]]:
    """Sentences of tokens, from English or Chinese.

    A blank line ends a sentence, as does the end of a headline. Other line breaks do not, so text may be
    hard-wrapped. Chinese without spaces is segmented, and each of `whole` is then a word of its own.
    `as_cbt` leaves out our rules for headlines and abbreviations, which CBT's own questions do not follow.
    """
    text = unicodedata.normalize("NFC", text)
    if is_chinese(text):
        text = _segment(text, whole) if _lacks_spaces(text) else text
        return [
            words for part in _paragraphs(text) for words in split_sentences(_CHINESE_TOKEN.findall(part))
        ]
    text, pattern = (text, _CBT_TOKEN) if as_cbt else (set_headings_apart(text), _TOKEN)
    sentences = [
        words for part in _paragraphs(text) for words in split_sentences(_english_tokens(part, pattern))
    ]
    return sentences if as_cbt else [part for words in sentences for part in split_after_abbreviations(words)]


def split_sentences(tokens: Sequence[str]) -> list[list[str]]:
    """Break tokens after each full stop, ! or ?, and after the quotes and brackets that close with it."""
    sentences: list[list[str]] = [[]]
    ended = quoting = False
    for token in tokens:
        if not ended and token.isalnum():  # most of them
            sentences[-1].append(token)
            continue
        ends = ends_sentence(token)
        closes = quoting if token == '"' else token in _CLOSERS
        if ended and not ends and not closes:
            sentences.append([])
            ended = False
        sentences[-1].append(token)
        ended |= ends
        quoting ^= token == '"'
    return sentences if tokens else []


def ends_sentence(token: str) -> bool:
    return token[-1:] in ".?!。！？" and _SENTENCE_END.fullmatch(token) is not None


def is_tokenised(text: str) -> bool:
    """Whether stops and commas stand apart from their words at least as often as they touch them."""
    return len(re.findall(r" [.,?!](?!\S)", text)) >= len(re.findall(r"[.,?!](?!\S)(?<=[a-z].)", text))


def is_chinese(text: str) -> bool:
    """Whether there are as many Chinese characters as words in the Latin alphabet."""
    characters = sum(map(len, _HAN_RUN.findall(text)))
    return characters > 0 and characters >= len(re.findall("[A-Za-z]+", text))


def _lacks_spaces(chinese: str) -> bool:
    """Whether it is written as usual, with no spaces between its words. A word has one to four characters."""
    runs, character = _HAN_RUN.findall(chinese), f"[{_HAN}{_CHINESE_MARKS}]"
    has_spaces = re.search(f"{character}[ \t\u3000]+{character}", chinese)
    return sum(map(len, runs)) > 4 * len(runs) or not has_spaces


def _segment(chinese: str, whole: Collection[str]) -> str:
    """Put spaces between the words that Jieba finds, and around each of `whole`."""
    import rjieba  # loads its dictionary

    longest_first = "|".join(map(re.escape, sorted(whole, key=len, reverse=True)))
    parts = re.split(f"({longest_first})", chinese) if whole else [chinese]
    parts[::2] = [_HAN_RUN.sub(lambda run: f" {' '.join(rjieba.cut(run[0]))} ", part) for part in parts[::2]]
    return " ".join(parts)


def _english_tokens(paragraph: str, pattern: re.Pattern[str]) -> list[str]:
    text = " " + " ".join(paragraph.translate(PLAIN_MARKS).split()) + " "
    tokens = []
    quoting = False
    for match in pattern.finditer(_marks_as_letters(text)):
        token = text[match.start() : match.end()]
        if token in ('"', "'"):
            before, after = text[match.start() - 1], text[match.end()]
            opens = after != " " and (before == " " or before in _OPENS_AFTER and after.isalnum())
            if token == "'":
                token = "`" if opens else "'"
            else:
                quoting = not quoting if before == after == " " else opens
                token = "``" if quoting else "''"
        elif token[0] in ".-" and len(token) > 1 and token[1] in ".- ":
            token = "..." if token[0] == "." else "--"
        tokens.append(BRACKETS.get(token, token))
    return tokens


def _marks_as_letters(text: str) -> str:
    """A copy of the same length to match on: `re` would end a word at a combining accent or vowel sign."""
    return text.translate({ord(mark): "ø" for mark in set(text) if unicodedata.category(mark)[0] == "M"})
