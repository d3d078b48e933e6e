import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.data.prose import read_prose
from cloze_reader.formats.tokeniser import split_sentences, tokenise
from cloze_reader.formats.written import detokenise, sentence_texts
from tests.support import shared


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("I can't; she's Tom's. We cannot.", "I ca n't ; she 's Tom 's . / We can not ."),
        ('"Stop!" said he. "Why?"', "`` Stop ! '' / said he . / `` Why ? ''"),
        ("“It’s ‘odd’—isn’t it…”", "`` It 's ` odd ' -- is n't it ... ''"),
        ("'The boys' hats,' he said.", "` The boys ' hats , ' he said ."),
        ("Mr. Toad met J. Smith at 10:30 a.m. today.", "Mr. Toad met J. Smith at 10:30 a.m. today ."),
        ("So did I. It cost $1,000.50 (or 5%).", "So did I . / It cost $ 1,000.50 -LRB- or 5 % -RRB- ."),
        ("A plum-cake--at six o'clock", "A plum-cake -- at six o'clock"),
        ("A Title\r\n\r\nHard-\twrapped\r\ntext.", "A Title / Hard - wrapped text ."),
        ("Zoe\u0308 for\u00adgot हिन्दी.", "Zoë forgot हिन्दी ."),
        ("@entity12 saw @placeholder, New_York", "@entity12 saw @placeholder , New_York"),
        ("狐狸 说：“让开！”老虎 跑 了。", "狐狸 说 ： “ 让开 ！ ” / 老虎 跑 了 。"),
    ],
)
def test_cbts_conventions(text, sentences):
    assert " / ".join(map(" ".join, tokenise(text))) == sentences


@pytest.mark.parametrize(
    "text",
    [
        "Gov. Hale came on Jan. 5 for the No. 2 ferry. | He met Jan. | No. | He left.",
        "He moved to the U.S. | Anna Berg stayed.",
        "He met U.S. President Hale, the U.S. Army and the U.S. Pacific Fleet at 5 p.m. Monday.",
        "He sold Norvik Inc. | Dana left at 5 p.m. | The Norvik Inc. Vice President stayed.",
        "J. K. Hale took vitamin C. | It helped St. Olav.",
        "Ferry Link Reopens After A Long And Stormy Winter\n| Ingrid Solvang opened it.",
        "Ferry link reopens\n| By Anna Berg\n| OSLO, Jan. 5\n| Ingrid Solvang opened the ferry link again.",
        "It was opened by Ingrid\nSolvang, the mayor of\nOslo. | It is in\nBergen now.",
    ],
)
def test_sentences_end_after_headings_and_some_abbreviations(text):
    found = sentence_texts(tokenise(plain := text.replace("| ", "")), plain)
    assert found == text.split("| ")


def test_books_keep_cbts_own_sentence_ends():
    sentences = tokenise("A Title\nGov. Hale left the U.S. He is No. 2 now.", as_cbt=True)
    assert " / ".join(map(" ".join, sentences)) == "A Title Gov . / Hale left the U.S. He is No . / 2 now ."


def test_tokenised_text_is_left_as_it_is():
    text = "`` I ca n't , '' said Mr. Toad -LRB- Tom 's friend -RRB- -- twice ."
    assert tokenise(text) == [text.split()]


def test_blank_text_has_no_sentences():
    assert tokenise(" \n\n\ufeff") == split_sentences([]) == []


@given(st.text() | st.text("an't XI.,\"-\n“’（狐3"))
def test_any_text_gives_whole_tokens(text):
    sentences = tokenise(text)
    assert all(sentences) and all(token.split() == [token] for words in sentences for token in words)


@given(st.text("cantTMrs'3.,\"-_@ \n"))
def test_no_letter_or_digit_is_lost(text):
    tokens = sum(tokenise(text), [])
    assert list(filter(str.isalnum, "".join(tokens))) == list(filter(str.isalnum, text))


@given(st.lists(st.sampled_from(["a", ".", "!", "''", '"', "-RRB-", "。"])))
def test_splitting_sentences_keeps_every_token(tokens):
    assert sum(split_sentences(tokens), []) == tokens


@pytest.mark.slow
def test_it_reproduces_most_of_cbts_own_sentences_from_the_raw_books():
    books = shared("data/cbt/gutenberg_books/test").iterdir()
    ours = {" ".join(words) for book in books for words in tokenise(read_prose(book), as_cbt=True)}
    theirs = shared("data/cbt/official/cbt_test.txt").read_text().splitlines()
    assert sum(line in ours for line in theirs) / len(theirs) > 0.94


@pytest.mark.parametrize(
    "text",
    [
        "I can't; she's Tom's. It cost $1,000.50 (or 5%)!",
        '"Stop!" said Mr. Toad. "Why... \'The boys\' hats\'?"',
        "A plum-cake--at six o'clock: [sic]",
    ],
)
def test_detokenising_gives_the_text_back(text):
    assert detokenise([token for sentence in tokenise(text) for token in sentence]) == text


def test_detokenising_pairs_straight_quotes_and_closes_up_chinese():
    assert detokenise(["he", "said", '"', "no", '"', ",", '"', "never", '"']) == 'he said "no", "never"'
    assert detokenise(["小猫", "吃", "鱼", "。"]) == "小猫吃鱼。"
