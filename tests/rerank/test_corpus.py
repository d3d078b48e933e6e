import re
import sys

import numpy as np
import pytest

from cloze_reader.formats.example import Example
from rerank.corpus import distinct_sentences, read_corpus
from tests.rerank.world import guesses, stories, write_cbt, write_jsonl
from tests.support import python


def document(*sentences):
    return Example([sentence.split() for sentence in sentences], ["never", "counted", "XXXXX"], 2)


def kept(examples, limit=10**6, seed=1):
    sentences, share = distinct_sentences(examples, limit, seed)
    return [sentence.replace("\0", " ") for sentence in sentences], share


def test_overlapping_windows_count_a_sentence_once():
    windows = [document("a .", "b ."), document("b .", "c ."), document("c .", "c .", "A .")]
    assert kept(windows) == (["a .", "b .", "c .", "A ."], 1)


def test_given_sentence_breaks_are_kept():
    assert kept([document("oh ! said he .", "yes")])[0] == ["oh ! said he .", "yes"]


def test_news_is_split_and_its_entities_are_one_word():
    news = [document('@entity1 won . " why ? " asked @entity22 ! no'), document("@entity7 won .")]
    assert kept(news)[0] == ["@entity won .", '" why ? "', "asked @entity !", "no"]


@pytest.mark.parametrize("limit", [100, 1000, 3999])
def test_sampling_fills_the_limit_with_whole_documents_from_all_over(limit):
    examples = [document(f"{number} begins .", f"{number} ends .") for number in range(400)]
    sentences, share = kept(examples, limit)
    numbers = [int(sentence.split()[0]) for sentence in sentences]
    assert limit - 10 < 5 * len(sentences) <= limit  # five tokens each, with <s> and </s>
    assert numbers[::2] == numbers[1::2]
    assert min(numbers) < 200 < max(numbers)
    assert share == pytest.approx(limit / 4000, abs=0.05)


def test_sampling_depends_on_the_seed_and_not_on_order_or_repeats():
    examples = [document(f"{number} begins .", f"{number} ends .") for number in range(400)]
    sample = set(kept(examples, 1000)[0])
    assert sample == set(kept(examples[::-1] * 2, 1000)[0]) != set(kept(examples, 1000, seed=2)[0])


def test_says_what_it_needs_and_when_it_samples(world, capsys):
    whole = read_corpus(world.train, None, 8, 8, [0], 0, 1)
    said = capsys.readouterr().out
    assert "54 distinct sentences, 270 tokens, 20 words\nEstimated memory:" in said and "Sampled" not in said

    part = read_corpus(world.train, None, 0.25005, 8, [0], 0, 1)
    assert re.match(r"Sampled [\d.]+ % of the documents to keep within --memory", capsys.readouterr().out)
    assert 0 < len(part.ids) < len(whole.ids)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("prune", ["0", "0 0 0 1"])
def test_train_keeps_within_memory_when_no_ngram_repeats(tmp_path, prune):
    blocks = np.random.default_rng(0).integers(5000, size=(2000, 20, 40)).tolist()
    documents = ([" ".join(map(str, row)) for row in block] for block in blocks)
    write_cbt(tmp_path / "train.txt", ((lines, "XXXXX", "1", ["1", "2"]) for lines in documents))
    questions = list(stories(20, 1))
    files = {
        "--train_file": tmp_path / "train.txt",
        "--dev_file": write_cbt(tmp_path / "valid.txt", questions),
        "--predictions_file": write_jsonl(tmp_path / "valid.jsonl", guesses(questions, 1)),
        "--reranker": tmp_path / "reranker",
    }
    flags = [f"{flag}={path}" for flag, path in files.items()]
    flags += f"--memory 0.4 --class_passes 1 --prune {prune}".split()
    # VmHWM is this program's own peak; getrusage would include the parent's.
    script = "from rerank.__main__ import main; main(); print(open('/proc/self/status').read())"
    said = python("-c", script, "train", *flags).stdout
    assert "Sampled" in said
    assert 0.2e9 < 1024 * int(re.search(r"VmHWM:\s+(\d+) kB", said)[1]) < 0.4e9
