"""Turn anonymised news questions into training questions that look like a user's: with names and capitals.

Each story's entity markers become random names from the books that the model will also read. Each of its
highlights then loses, in turn, every name and common noun that the story has. There are no candidates.
"""

import gzip
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cloze_reader.common.cli import Parser, as_command, flag_adder, positive
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import atomic
from cloze_reader.common.outputs import Kind, check_writable
from cloze_reader.data.books import CN, NE, book_cache, read_books, tag_sentences
from cloze_reader.data.prose import find_books
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import NEWS_GAP, Example, is_entity
from cloze_reader.formats.tokeniser import tokenise
from scripts.named_news import with_names

TITLE = "cloze-reader news"  # in the gzip header, by which we know our own file
NEWS = Kind("a file of news questions", rb"(?s)\x1f\x8b.{8}" + TITLE.encode())


def names_in(paths: Sequence[Path], max_words: int, cache: Path) -> list[str]:
    """The names among the books' commonest words: those that are mostly tagged as one, and have a capital."""
    books = read_books(paths, cache)
    words, tokens = books[0].words, np.concatenate([book.tokens for book in books])
    uses = np.bincount(tokens)
    is_entity_here = np.concatenate([book.types for book in books]) & NE > 0
    counts = Counter(dict(zip(words, uses.tolist(), strict=True)))
    named = dict(zip(words, np.bincount(tokens[is_entity_here], minlength=len(uses)), strict=True))
    return [
        word
        for word, count in counts.most_common(max_words)
        if word[0].isupper() and 2 * named[word] > count > counts[word.lower()]
    ]


def story_questions(examples: list[Example], names: list[str], rng: random.Random) -> Iterator[str]:
    """From one story's questions, the new ones in Stanford's format: query, answer and document."""
    story = tokenise(" ".join(examples[0].tokens), as_cbt=True)
    filled = (with_names(example.query, {NEWS_GAP: str(example.answer)}) for example in examples)
    highlights = [
        list(chain(*tokenise(" ".join(words), as_cbt=True))) for words in dict.fromkeys(map(tuple, filled))
    ]
    markers = list(filter(is_entity, dict.fromkeys(chain(*story, *highlights))))
    if len(markers) > len(names):
        raise UserError(
            f"a story has {len(markers)} entities, but the books have {len(names)} names; add books"
        )
    spelled = dict(zip(markers, rng.sample(names, len(markers)), strict=True)) | {"i": "I"}

    document = [word for sentence in story for word in capitalised(with_names(sentence, spelled))]
    text, present = " ".join(document), set(document)
    tagged = tag_sentences(highlights)
    for highlight, start in zip(highlights, tagged.edges, strict=False):
        query = with_names(highlight, spelled)
        for place, answer in enumerate(query):
            if answer in present and (is_entity(highlight[place]) or tagged.types[start + place] & CN):
                asked = capitalised([*query[:place], NEWS_GAP, *query[place + 1 :]])
                yield f"{' '.join(asked)}\n{answer}\n{text}\n\n"


def capitalised(words: list[str]) -> list[str]:
    """The first word gets a capital, even after opening quotes or brackets."""
    for place, word in enumerate(words):
        if word == NEWS_GAP or word[0].isalnum():
            return [*words[:place], word[0].upper() + word[1:], *words[place + 1 :]]
    return words


def stories(paths: Iterable[str]) -> Iterator[list[Example]]:
    """The questions of each story, which stand together in their file."""
    for path in paths:
        for _, group in groupby(read_examples(path), lambda example: example.tokens):
            if asked := [one for one in group if NEWS_GAP in one.query and is_entity(one.answer or "")]:
                yield asked


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("files", nargs="+", help="news questions with @entity markers and answers")
    flag = flag_adder(parser)
    flag("books_dir", "the names come from these", Path, nargs="+", required=True)
    flag("output_file", "written with gzip, such as news.txt.gz", required=True)
    flag("max_words", "take names from this many commonest words", positive, 40_000)
    flag("seed", "fixes the names", int, 1013)
    args = parser.parse_args(argv)
    check_writable(args.output_file, NEWS, args.files)
    if not (paths := [path for folder in args.books_dir for path in find_books(folder)]):
        raise UserError("holds no books; put plain-text (.txt) files in it", args.books_dir[0])

    names, rng = names_in(paths, args.max_words, book_cache()), random.Random(args.seed)
    written = 0
    with atomic(args.output_file) as partial, partial.open("wb") as file:
        with gzip.GzipFile(TITLE, "wb", 1, file, mtime=0) as packed:
            for examples in tqdm(stories(args.files), unit=" stories", disable=None, leave=False):
                questions = list(story_questions(examples, names, rng))
                packed.write("".join(questions).encode())
                written += len(questions)
        if not written:
            raise UserError(
                "no question has a @placeholder and an @entity answer; give CNN or Daily Mail files"
            )
    print(f"{args.output_file}: {written:,} questions, with {len(names):,} names")


if __name__ == "__main__":
    main()
