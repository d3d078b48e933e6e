"""Small answers and files for the tests of pages and pictures."""

import json

import numpy as np

from cloze_reader import Answer
from cloze_reader.evaluation.predictions import rank
from cloze_reader.formats.example import GAP, Example
from tests.support import ROOT

METRICS = ROOT / "tests/stored/run.metrics.jsonl"
MARKUP = [
    "<script>window.ran=1</script>",
    "</script>",
    "<img/src=x/onerror=window.ran=1>",
    '"&amp;',
    "{{7*7}}",
]
PRICES = r"$5_or_$\frac{"


def make_answer(document="Ann met Bob . Bob fed the cat .", query="XXXXX fed the cat"):
    """An AoA answer: each query word looks at itself in the document, and the gap at the third word."""
    tokens, words = document.split(), query.split()
    wanted = [tokens[2] if word == GAP else word for word in words]
    matrix = np.array([[1 + 999 * (token == word) for word in wanted] for token in tokens], np.float32)
    matrix /= matrix.sum(axis=0)
    beta = np.array([1 + 9 * (word == GAP) for word in words], np.float32)
    beta /= beta.sum()
    attention = matrix @ beta
    example = Example([tokens], words, words.index(GAP), tokens[2])
    probs = [attention[np.array(tokens) == word].sum() for word in example.choices]
    return Answer(example, rank(example.choices, probs, 5), attention, matrix, beta)


def long_answer():
    return make_answer(" ".join(f"w{i}" if (i + 1) % 20 else "." for i in range(2000)), "XXXXX w1900 w7")


def chinese_answer():
    return make_answer("河边 的 小猫 在 钓鱼 。 蝴蝶 飞 来 了 。", "XXXXX 去 捉 蝴蝶 。")


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def write_questions(path, documents, answers):
    records = [
        {"document": document.split(), "question": [GAP, "ran"], "answer": answer}
        for document, answer in zip(documents, answers, strict=True)
    ]
    return write_jsonl(path, records)


def write_guesses(path, words, probs=None):
    pairs = zip(words, probs or [0.5] * len(words), strict=True)
    return write_jsonl(path, [{"nbest": [{"word": word, "prob": prob}]} for word, prob in pairs])
