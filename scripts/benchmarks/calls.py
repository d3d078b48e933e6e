"""The Python side of waits.py, which runs one function here in the folder that it has prepared.

Each does what a notebook would have done before, and returns the call to time. Usage: FUNCTION
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cloze_reader
import utils
from cloze_reader.answering import Answerer
from cloze_reader.data.cooccurrence import with_counted_vectors
from cloze_reader.data.overlap import log_overlap
from cloze_reader.data.vocabulary import Vocabulary
from cloze_reader.formats import read_examples
from cloze_reader.training.reader_lookup import find_reader
from cloze_reader.training.recipes import settings_for
from rerank import Reranker

Call = Callable[[], object]

QUESTIONS = 400


def first_load() -> Call:
    return partial(utils.load_corpus, "train", cache_dir="another cache")


def cached_load() -> Call:
    return partial(utils.load_corpus, "train")


def overlap_log() -> Call:
    return partial(log_overlap, utils.load_corpus("train"), {"Dev": utils.load_corpus("valid")})


def counted_vectors() -> Call:
    settings, training = settings_for({"reader": "aoa", "preset": "laptop"}), utils.load_corpus("train")
    word_dict = utils.build_dict(training.word_counts, None)
    vocabulary = Vocabulary.of(word_dict, training, settings, find_reader(settings).traits)
    embeddings = utils.gen_embeddings(vocabulary.ids, settings.embedding_size)
    return partial(with_counted_vectors, embeddings, training, vocabulary, settings)


def first_answer() -> Call:
    return lambda: cloze_reader.load().answer(*_texts())


def first_news_answer() -> Call:
    return lambda: cloze_reader.load("news").answer(*_texts())


def find_names_in_file() -> Call:
    return lambda: list(read_examples("valid", find_names=True))


def find_names_in_text() -> Call:
    return lambda: list(read_examples("raw.jsonl", find_names=True))


def later_answers() -> Call:
    model, texts = _used_model(), _texts()
    return lambda: [model.answer(*texts) for _ in range(100)]


def predict_file() -> Call:
    return partial(_used_model().predict, "valid")


def predict_records() -> Call:
    return partial(_used_model().predict, _records())


def predict_on_stories(questions_each: int = 1) -> Call:
    """The queries and the documents' lengths are the same for any `questions_each`."""
    own = sorted({r["document"]: r for r in _records()}.values(), key=lambda r: len(r["document"]))
    own = own[:: max(1, len(own) // QUESTIONS)][:QUESTIONS]
    records = [own[n - n % questions_each] | {"question": r["question"]} for n, r in enumerate(own)]
    return partial(_used_model().predict, records)


def predict_on_shared_stories() -> Call:
    return predict_on_stories(4)


def rerank() -> Call:
    examples, predictions = list(read_examples("valid")), cloze_reader.load().predict("valid")
    return lambda: list(map(Reranker.load("reranker").rerank, examples, predictions))


def _texts() -> tuple[str, str]:
    return Path("story.txt").read_text("utf-8"), Path("question.txt").read_text("utf-8")


def _records() -> list[dict]:
    """With raw text, as a user's would have."""
    return [
        {"document": " ".join(e.tokens), "question": " ".join(e.query), "candidates": e.candidates}
        for e in read_examples("valid")
    ]


def _used_model() -> Answerer:
    model = cloze_reader.load()
    model.predict([model.answer(*_texts()).example])  # each compiles a function
    return model


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    call = globals()[sys.argv[1]]()
    started = time.perf_counter()
    call()
    Path("seconds").write_text(str(time.perf_counter() - started))
