"""Write DeepMind's .question files as one CSV file, with the names in place of the entity markers."""

import csv
import json
from collections.abc import Mapping, Sequence

from cloze_reader.common.cli import Parser, as_command
from cloze_reader.common.errors import UserError
from cloze_reader.common.files import atomic, question_files
from cloze_reader.common.outputs import Kind, check_writable
from cloze_reader.formats import read_examples
from cloze_reader.formats.example import GAP, NEWS_GAP

NAMED = Kind("a file of named questions", rb'document,question,answer,candidates\r\n.*,"\[.*""\]"\r\n')


def with_names(words: Sequence[str], names: Mapping[str, str]) -> list[str]:
    return list(map(names.get, words, words))


def record_of(path: str) -> list[str]:
    (example,) = read_examples(path, "deepmind")
    names = example.written.names if example.written else {}
    for marker in {example.answer, *example.choices} - names.keys():
        raise UserError(f"has no line that names {marker}; give DeepMind's own files", path)
    spelled = names | {NEWS_GAP: GAP}
    texts = (" ".join(with_names(words, spelled)) for words in (example.tokens, example.query))
    candidates = sorted({names[marker] for marker in example.choices})
    return [*texts, names[str(example.answer)], json.dumps(candidates, ensure_ascii=False)]


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="of .question files")
    parser.add_argument("--output_file", required=True)
    args = parser.parse_args(argv)
    check_writable(args.output_file, NAMED, args.folders)
    with atomic(args.output_file) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["document", "question", "answer", "candidates"])
        writer.writerows(record_of(path) for folder in args.folders for path in question_files(folder))


if __name__ == "__main__":
    main()
