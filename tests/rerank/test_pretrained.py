"""The pretrained language model. The slow tests need scripts/setup.sh --lm, and fetch DistilGPT-2."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ask
from cloze_reader import UserError
from cloze_reader.formats import make_example, read_examples
from cloze_reader.formats.health import Health
from rerank import pretrained
from rerank.pretrained import PretrainedModel, filled_texts
from tests.rerank.world import apply, make_world, manifest, read_jsonl, run, train
from tests.support import ROOT

NAME = "distilbert/distilgpt2"
CASES = ROOT / "tests/cases/language_model"
PYTHON = os.environ.get("CLOZE_READER_LM_PYTHON") or ROOT / ".venv/lm/bin/python"
EXAMPLE = make_example('Ann had a cat. "It isn\'t mine," said Bob.', "Ann fed her XXXXX (twice).")
WORDS = ["cat", "Bob", "hippopotamus", ",", "<|endoftext|>", *"abcdefg"]  # more than one batch
CONTEXT = 'Ann had a cat. "It isn\'t mine," said Bob. Ann fed her'
ENDINGS = [f"{'' if word == ',' else ' '}{word} (twice)." for word in WORDS]

# One whole text at a time, with nothing shared, kept or padded.
PLAIN = """
import json, sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
tokeniser = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
start = [tokeniser.bos_token_id, *tokeniser.encode(sys.argv[2])]
for ending in sys.argv[3:]:
    ids = torch.tensor(start + tokeniser.encode(ending, split_special_tokens=True))
    logs = model(ids[None]).logits[0].log_softmax(-1)
    print(sum(logs[at - 1, ids[at]].item() for at in range(len(start), len(ids))))
"""
SAVE = """
import sys, transformers as t
sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
sizes |= dict(num_key_value_heads=1, sliding_window=8) if sys.argv[2] == "Mistral" else {}
sizes["vocab_size"] = int(sys.argv[4]) if sys.argv[4:] else 50257
config = getattr(t, sys.argv[2] + "Config")(max_position_embeddings=32, initializer_range=1.0, **sizes)
t.AutoModelForCausalLM.from_config(config).save_pretrained(sys.argv[1])
t.AutoTokenizer.from_pretrained(sys.argv[3]).save_pretrained(sys.argv[1])
"""
# A model of text and pictures, which keeps the sizes of its language model one level down.
SAVE_NESTED = """
import sys, transformers as t
sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
text = dict(sizes, vocab_size=50257, num_key_value_heads=1, head_dim=8, max_position_embeddings=32)
config = t.Gemma3Config(text_config=text | dict(initializer_range=1.0), vision_config=sizes)
t.AutoModelForCausalLM.from_config(config).save_pretrained(sys.argv[1])
t.AutoTokenizer.from_pretrained(sys.argv[2]).save_pretrained(sys.argv[1])
"""
# A stand-in for the worker, whose score for a text is its length.
COUNTER = """
import json, sys
print("[]", flush=True)
for line in sys.stdin:
    print(json.dumps(list(map(len, json.loads(line)[1]))), flush=True)
"""


@pytest.fixture(scope="module")
def other_python():
    if not Path(PYTHON).exists():
        pytest.skip("needs scripts/setup.sh --lm")
    return lambda *arguments: subprocess.check_output([PYTHON, "-I", "-c", *arguments], text=True)


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOZE_READER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/pretrained.sqlite"


def test_without_the_extra_one_line_says_how_to_get_it(world, tmp_path, monkeypatch, refused):
    monkeypatch.setenv("CLOZE_READER_LM_PYTHON", str(tmp_path / "absent"))
    assert "scripts/setup.sh --lm" in refused(train, world, tmp_path / "out", "--pretrained_lm", NAME)
    monkeypatch.setenv("CLOZE_READER_LM_PYTHON", sys.executable)
    assert "lacks torch; run scripts/setup.sh --lm" in refused(
        train, world, tmp_path / "out", "--pretrained_lm", NAME
    )
    assert not (tmp_path / "out").exists()


def test_the_flag_and_the_feature_go_together(world, tmp_path, refused):
    assert "needs a --pretrained_lm" in refused(train, world, tmp_path, "--features", "pretrained")
    assert "would go unused" in refused(
        train, world, tmp_path, "--features", "local", "--pretrained_lm", NAME
    )
    baseline = ["baseline", "--dev_file", world.valid, "--predictions_file", tmp_path / "out"]
    for flags in [], ["--train_file", world.train, "--pretrained_lm", NAME]:
        assert "give either" in refused(run, *baseline, *flags)


@pytest.mark.parametrize(
    "name, text",
    [
        ("lambada.jsonl", "The dog barked at the postman. The postman ran from the dog"),
        ("phrase.jsonl", "The old bridge was closed after the flood. We were late because of the rain."),
        (
            "case.jsonl",
            "Water is scarce in the desert. Ben had walked for hours. He was thirsty and asked for a "
            "glass of water.",
        ),
        ("cannot.jsonl", 'Ben looked at the heavy box. "I cannot lift it, it is too heavy," he said.'),
        (
            "quotes.txt",
            'The town named her "Baker of the Year" last spring. Her brother was a miller. She was '
            'the "Baker of the Year".',
        ),
        ("no_document.jsonl", "On Sundays we stay at home and enjoy ourselves."),
    ],
)
def test_the_model_reads_the_text_as_it_was_written(name, text):
    (example,) = read_examples(CASES / name, None, Health(reads_documents=False))
    context, texts, ends = filled_texts(example, [example.answer])
    assert texts == [text] and text.startswith(context) and ends == (name == "lambada.jsonl")


def test_tokenised_lambada_is_read_once_and_an_abbreviation_ends_its_sentence():
    (example,) = read_examples([{"text": "a dog came . i did n't see the dog"}])
    assert filled_texts(example, ["dog"])[1] == ["a dog came. i didn't see the dog"]
    example = make_example("Acme Corp. won.", "Call XXXXX.", None, ["Acme Corp."])
    assert filled_texts(example, example.choices)[1] == ["Acme Corp. won. Call Acme Corp."]


def test_threads_get_their_own_scores(tmp_path, monkeypatch):
    (tmp_path / "worker.py").write_text(COUNTER)
    monkeypatch.setattr(pretrained, "WORKER", tmp_path / "worker.py")
    monkeypatch.setenv("CLOZE_READER_LM_PYTHON", sys.executable)
    model, example = PretrainedModel(NAME), make_example("a", "XXXXX")
    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(lambda size: model.scores(example, ["b" * size]), range(1, 2000)))
    assert scores == [[len("a ") + size] for size in range(1, 2000)]


@pytest.mark.slow
@pytest.mark.usefixtures("other_python")
def test_the_probabilities_are_those_of_a_plain_pass_over_the_text_as_written(tmp_path):
    expected = {
        "lambada.jsonl": ("dog", 0.651),
        "phrase.jsonl": ("because of", 0.998),
        "case.jsonl": ("water", 0.991),
        "cannot.jsonl": ("cannot", 0.830),
        "prefix.jsonl": ("Danika", 1),  # not Dan, which only begins a word here
        "no_document.jsonl": ("enjoy", 0.993),
    }
    files = [
        "--dev_file",
        *map(CASES.joinpath, expected),
        "--predictions_file",
        *map(tmp_path.joinpath, expected),
    ]
    run("baseline", "--pretrained_lm", NAME, *files)
    for name, (word, prob) in expected.items():
        assert read_jsonl(tmp_path / name)[0]["nbest"][0] == {
            "word": word,
            "prob": pytest.approx(prob, abs=1e-3),
        }


@pytest.mark.slow
def test_the_window_of_a_model_with_several_parts_is_its_language_models(other_python, tmp_path):
    other_python(SAVE_NESTED, tmp_path, NAME)
    model = PretrainedModel(str(tmp_path))
    texts = (f"{first} {'and so ' * 40}{last}" for first, last in ["aa", "ba", "ab"])
    plain, other_start, other_end = (
        model.scores(make_example(text, "the XXXXX ran"), ["cat"]) for text in texts
    )
    assert other_start == plain != other_end


@pytest.mark.slow
@pytest.mark.parametrize("size", [1_000, 100_000])
def test_a_tokeniser_of_another_vocabulary_is_refused(other_python, tmp_path, size):
    other_python(SAVE, tmp_path, "Llama", NAME, str(size))
    with pytest.raises(UserError, match=f"its tokeniser has 50,257 tokens, but its vocabulary {size:,}"):
        PretrainedModel(str(tmp_path))


@pytest.mark.slow
def test_scores_are_those_of_each_whole_text_and_are_kept(other_python, kept):
    expected = other_python(PLAIN, NAME, CONTEXT, *ENDINGS)
    model = PretrainedModel(NAME)
    scores = model.scores(EXAMPLE, WORDS)
    assert scores == pytest.approx(list(map(float, expected.split())), abs=1e-3) and max(scores) == scores[0]
    assert model.scores(make_example("a b", "no gap"), ["a", "b"]) == [0, 0]

    with sqlite3.connect(kept) as database:
        database.execute("UPDATE scores SET scores = ?", [json.dumps([-1.0] * len(WORDS))])
    assert PretrainedModel(NAME).scores(EXAMPLE, WORDS[::-1]) == [-1.0] * len(WORDS)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["Llama", "Mistral"])  # the second sees only the last few tokens
def test_other_architectures_share_the_document_too(other_python, tmp_path, architecture):
    other_python(SAVE, tmp_path, architecture, NAME)
    expected = other_python(PLAIN, tmp_path, CONTEXT, *ENDINGS).split()
    scores = PretrainedModel(str(tmp_path)).scores(EXAMPLE, WORDS)
    assert scores == pytest.approx(list(map(float, expected)), abs=1e-3)


@pytest.mark.slow
def test_a_folder_is_known_by_its_weights_and_a_long_document_loses_its_start(other_python, tmp_path):
    def scores(model, first, last):
        return model.scores(make_example(f"{first} {'and so ' * 40}{last}", "the XXXXX ran"), ["cat", "dog"])

    other_python(SAVE, tmp_path, "Llama", NAME)
    model = PretrainedModel(str(tmp_path))
    before = scores(model, "cat", "cat")
    assert scores(model, "dog", "cat") == before != scores(model, "cat", "dog")
    assert len(model.scores(make_example("a cat", "the XXXXX" + " ran" * 100), ["cat"])) == 1
    del model
    other_python(SAVE, tmp_path, "Llama", NAME)
    assert scores(PretrainedModel(str(tmp_path)), "cat", "cat") != before


@pytest.mark.slow
def test_a_model_that_sees_ahead_or_brings_code_is_refused(other_python, tmp_path):
    other_python(SAVE, tmp_path, "Bert", NAME)
    with pytest.raises(UserError, match="left-to-right"):
        PretrainedModel(str(tmp_path))
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="custom code"):
        PretrainedModel(str(tmp_path))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("other_python")
@pytest.mark.parametrize("device", ["cuda:99", "card"])
def test_a_device_that_cannot_be_used_is_refused(monkeypatch, device):
    monkeypatch.setenv("CLOZE_READER_LM_DEVICE", device)
    with pytest.raises(UserError, match=f"cannot run on {device} .*; check CLOZE_READER_LM_DEVICE"):
        PretrainedModel(NAME)


@pytest.mark.slow
@pytest.mark.usefixtures("other_python")
def test_the_commands_show_the_language_model_alone_beside_the_combination(tmp_path, capsys):
    world = make_world(tmp_path, valid=20, test=20)
    flags = ["--pretrained_lm", NAME, "--nbest", 10]
    folder = train(world, tmp_path / "reranker", *flags)
    assert list(manifest(folder)["stages"][-1]) == ["reader", "global", "local", "class", "pretrained"]
    capsys.readouterr()
    after = apply(folder, world.test, world.test_guesses, tmp_path / "after")
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "pretrained alone" in line]

    run("baseline", *flags, "--dev_file", world.test, "--predictions_file", tmp_path / "alone")
    assert (
        row.split("alone")[1].strip() == capsys.readouterr().out.split("accuracy:")[1].splitlines()[0].strip()
    )
    alone = [record["prediction"] for record in read_jsonl(tmp_path / "alone")]
    assert alone == [max(r["nbest"], key=lambda c: c["features"]["pretrained"])["word"] for r in after]
    right = sum(word == e.answer for word, e in zip(alone, read_examples(world.test), strict=True))
    assert right >= 10  # three times chance


@pytest.mark.slow
@pytest.mark.usefixtures("other_python")
def test_ask_needs_no_training(tmp_path, capsys):
    (tmp_path / "text").write_text(
        "Maya left her laptop on the train. She rang the station, and a clerk had it."
    )
    question = ["--document", str(tmp_path / "text"), "--question", "Maya went to collect her XXXXX."]
    ask.main([*question, "--pretrained_lm", NAME, "--json"])
    record = json.loads(capsys.readouterr().out)
    assert record["prediction"] == "laptop" and len(record["nbest"]) == 5
    assert record["nbest"][0]["features"].keys() >= {"reader", "pretrained"}
