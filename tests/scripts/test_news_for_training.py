"""scripts/news_for_training.py"""

import pytest

from cloze_reader.formats import read_examples
from scripts.news_for_training import main
from tests.shelf import NAMES, prose

STORY = '@entity0 sold a horse to @entity1 . " the horse was old , " i said ( to @entity2 ) .'
ASKED = [
    ("@placeholder sells horse and cart to @entity1", "@entity0"),
    ("@entity0 sells horse and cart to @placeholder", "@entity1"),
    ("horse of @entity3 pleases @placeholder", "@entity1"),
]


@pytest.fixture
def flags(tmp_path):
    (tmp_path / "books").mkdir()
    (tmp_path / "books/tale.txt").write_text(prose(1))
    (tmp_path / "news.txt").write_text("".join(f"{query}\n{answer}\n{STORY}\n\n" for query, answer in ASKED))
    return [f"{tmp_path}/news.txt", "--books_dir", f"{tmp_path}/books", "--output_file", f"{tmp_path}/out.gz"]


def test_each_highlight_loses_every_name_and_noun_that_its_story_has(flags):
    main(flags)
    examples = list(read_examples(flags[-1]))
    seller, buyer, hearer, owner = *(examples[0].tokens[at] for at in (0, 5, -3)), examples[-1].query[2]
    assert len({seller, buyer, hearer, owner} & set(NAMES)) == 4
    assert {" ".join(example.tokens) for example in examples} == {
        f"{seller} sold a horse to {buyer} . `` The horse was old , '' I said -LRB- to {hearer} -RRB- ."
    }
    assert [(" ".join(example.query), example.answer, example.candidates) for example in examples] == [
        (f"@placeholder sells horse and cart to {buyer}", seller, None),
        (f"{seller} sells @placeholder and cart to {buyer}", "horse", None),
        (f"{seller} sells horse and cart to @placeholder", buyer, None),
        (f"@placeholder of {owner} pleases {buyer}", "horse", None),
        (f"Horse of {owner} pleases @placeholder", buyer, None),
    ]


def test_the_seed_fixes_the_file_and_only_our_own_is_replaced(flags, tmp_path, capsys):
    written = []
    for seed in "1", "2", "1":
        main([*flags, "--seed", seed])
        written.append((tmp_path / "out.gz").read_bytes())
    assert written[0] == written[2] != written[1]
    (tmp_path / "out.gz").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        main(flags)
    assert "out.gz: is not a file of news questions" in capsys.readouterr().err


def test_questions_without_markers_and_too_few_names_are_refused(flags, tiny_sample, capsys):
    for wrong, message in [
        ([str(tiny_sample / "test.txt"), *flags[1:]], "no question has a @placeholder"),
        ([*flags, "--max_words", "3"], "a story has 4 entities, but the books have 0 names"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(wrong)
        assert message in capsys.readouterr().err
