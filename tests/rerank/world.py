"""Small stories in which each feature knows something that the reader does not.

A verb goes with one kind of noun, which the training text teaches. Who has which thing differs from story
to story, so only the document tells. The reader is right more often than chance, and no more.
"""

import json
import math
import random
from types import SimpleNamespace

from rerank.__main__ import main

NAMES = ["Ada", "Ben", "Cy", "Di", "Ed", "Flo"]
NOUNS = {
    "ate": ["pie", "bun", "fig"],
    "wore": ["hat", "wig", "tie"],
    "rode": ["bus", "pony", "sled"],
}
SMALL = ["--order", 4, "--classes", 8]


def stories(count, seed):
    """(sentences, query, answer, candidates) for each."""
    rng = random.Random(seed)
    pairs = [(verb, noun) for verb, nouns in NOUNS.items() for noun in nouns]
    for _ in range(count):
        facts = list(zip(rng.sample(NAMES, 6), rng.sample(pairs, 6), strict=True))
        sentences = [f"{name} {verb} the {noun} ." for name, (verb, noun) in facts]
        name, (verb, noun) = rng.choice(facts)
        yield sentences, f"{name} {verb} the XXXXX .", noun, sorted(noun for _, (_, noun) in facts)


def write_cbt(path, questions):
    blocks = []
    for sentences, query, answer, candidates in questions:
        lines = [*sentences, f"{query}\t{answer}\t\t{'|'.join(candidates)}"]
        blocks.append("".join(f"{number} {line}\n" for number, line in enumerate(lines, 1)))
    path.write_text("\n".join(blocks), "utf-8")
    return path


def guesses(questions, seed):
    rng = random.Random(seed)
    for position, (_, _, answer, candidates) in enumerate(questions):
        odds = {word: math.exp(rng.gauss(word == answer, 1)) for word in candidates}
        probs = {word: odds[word] / sum(odds.values()) for word in sorted(odds, key=odds.get, reverse=True)}
        yield record(probs, answer, position)


def record(probs, answer=None, id=None):
    nbest = [{"word": word, "prob": prob} for word, prob in probs.items()]
    return ({} if id is None else {"id": id}) | {
        "prediction": nbest[0]["word"],
        "answer": answer,
        "nbest": nbest,
    }


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def make_world(folder, train=60, valid=50, test=60):
    world = SimpleNamespace(train=write_cbt(folder / "train.txt", stories(train, 1)))
    for name, count, seed in [("valid", valid, 2), ("test", test, 3)]:
        questions = list(stories(count, seed))
        setattr(world, name, write_cbt(folder / f"{name}.txt", questions))
        setattr(world, f"{name}_guesses", write_jsonl(folder / f"{name}.jsonl", guesses(questions, seed)))
    return world


def run(*arguments):
    main([str(argument) for argument in arguments])


def train(world, folder, *flags):
    """A flag given here beats the same one before it."""
    files = [
        "--train_file",
        world.train,
        "--dev_file",
        world.valid,
        "--predictions_file",
        world.valid_guesses,
    ]
    run("train", *files, "--reranker", folder, *SMALL, *flags)
    return folder


def apply(folder, questions, predictions, output):
    files = ["--dev_file", questions, "--predictions_file", predictions, "--output_file", output]
    run("apply", "--reranker", folder, *files)
    return read_jsonl(output)


def manifest(folder):
    return json.loads((folder / "reranker.json").read_text("utf-8"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
