import math
import os
import shlex
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cloze_reader.common.errors import UserError
from rerank.corpus import Text
from rerank.kenlm_io import LanguageModel, check_order, local_scores

SENTENCES = st.lists(st.lists(st.sampled_from(["a", "a", "b", "c", "<s>", "x y"]), max_size=12), min_size=1)


def test_scores_are_natural_logarithms_of_the_whole_sentence():
    model = LanguageModel.of(Text.of([["a", "b"], ["a"]]), 2)  # worked by hand in test_kneser_ney.py
    assert model.score(["a", "b"]) == pytest.approx(math.log(5 / 8 * 3 / 8 * 11 / 16))


def test_an_unseen_word_gets_a_small_finite_probability():
    model = LanguageModel.of(Text.of([["a", "b"], ["a"]]), 2)
    assert model.score(["a", "zebra"]) == pytest.approx(math.log(5 / 8 * (1 / 2 * 1 / 8) * 3 / 8))


@pytest.mark.parametrize(
    "word", ["<s>", "</s>", "<unk>", "<UNK>", "\\<s>", "two words", "tab\tbed", "", "狗"]
)
def test_any_word_is_an_ordinary_word(word):
    def scores(word):
        model = LanguageModel.of(Text.of([["a", word, "b"], [word, word], ["b", "a"]]), 3)
        return model.scores([["a", word, "b"], ["a", "unseen", "b"], ["b", word], [word]])

    assert scores(word) == pytest.approx(scores("plain"))


def test_a_model_without_unk_does_not_drown_the_other_features(tmp_path):
    path = tmp_path / "closed.arpa"
    unigrams = "-99\t<s>\t0\n-0.5\t</s>\n-0.5\ta\t0\n"
    path.write_text(
        f"\\data\\\nngram 1=3\nngram 2=1\n\n\\1-grams:\n{unigrams}\n\\2-grams:\n-0.1\t<s> a\n\n\\end\\\n"
    )
    assert LanguageModel(path).score(["zebra"]) == pytest.approx(math.log(1e-10 * 10**-0.5))


def test_the_installed_kenlm_reads_order_eight():
    text = Text.of(["a123456x", "b123456y"])  # only the word seven places back tells x from y
    for order in 7, 8:
        seen, unseen = LanguageModel.of(text, order).scores(["a123456x", "a123456y"])
        assert (seen > unseen + 0.01) == (order == 8)


def test_an_order_beyond_the_build_gets_the_command_that_fixes_it():
    with pytest.raises(UserError, match=r"has order 99, but KenLM was built for order \d+ at most") as error:
        check_order(99)
    pip = f"{shlex.quote(sys.executable)} -m pip"
    assert f"MAX_ORDER=99 {pip} install --force-reinstall --no-cache-dir kenlm" in str(error.value)


@given(SENTENCES, st.integers(2, 8), st.lists(SENTENCES, min_size=1, max_size=3))
@example([list("abcdefghi"), list("cdefx")], 8, [[["z"]], [list("zcdez")], [list("abcdefghi")], [["a"]]])
def test_local_scores_are_exactly_those_of_the_whole_model(document, order, questions):
    whole = LanguageModel.of(Text.of(document), order)
    for sentences in questions:
        assert local_scores(document, order, sentences) == whole.scores(sentences)


def test_threads_get_their_own_documents_scores():
    def scores(number):
        document = [[str(word * word % number) for word in range(200)]] * (number % 9 + 1)
        return local_scores(document, 8, [["0", "1", "4"]])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scores, range(2, 100))) == list(map(scores, range(2, 100)))


def test_threads_that_load_together_give_standard_error_back(capfd):
    inside, may_leave = threading.Event(), threading.Event()
    second = threading.Thread(target=LanguageModel, args=["second.arpa"])

    def load(path, config):
        if path == b"first.arpa":
            second.start()
            inside.wait(0.1)  # without a lock, the second comes in now and leaves last
        else:
            inside.set()
            may_leave.wait()

    with patch("kenlm.Model", load):
        LanguageModel("first.arpa")
        may_leave.set()
        second.join()
    os.write(2, b"heard")
    assert capfd.readouterr().err == "heard"
