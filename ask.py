"""Fill the gap in a question about a text: raw English, or Chinese with spaces between its words."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cloze_reader.common.cli import Parser, as_command, path, positive
from cloze_reader.common.errors import UserError

if TYPE_CHECKING:
    from cloze_reader.answering import Answer

__all__ = ["main"]

STANDARD_INPUT = "/dev/stdin"


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    args = get_args(argv)
    # Imported here, so that --help is instant.
    from cloze_reader.common.files import read_text
    from cloze_reader.common.outputs import PAGE, PICTURE, check_all_writable
    from cloze_reader.evaluation.predictions import Prediction
    from cloze_reader.model import load

    document, model = read_text(args.document), load(args.pre_trained)
    check_all_writable([(args.html, PAGE), (args.png, PICTURE)], [args.document, model.path])
    if args.png and not model.has_matrix:
        raise UserError(
            "has no matrix for --png to draw; use --html, or an AoA, CAS or GA model", args.pre_trained
        )

    if args.reranker or args.pretrained_lm:
        from rerank import Reranker

        reranker = (
            Reranker.load(args.reranker) if args.reranker else Reranker.with_pretrained(args.pretrained_lm)
        )
        answer = model.answer(document, args.question, args.candidates, nbest=reranker.nbest)
        reranked = reranker.rerank(answer.example, Prediction(0, answer.word, None, answer.nbest))
        answer = replace(answer, nbest=reranked.nbest[: args.nbest])
    else:
        answer = model.answer(document, args.question, args.candidates, nbest=args.nbest)

    if args.html:
        answer.save_html(args.html)
    if args.png:
        answer.save_png(args.png)
    print(Prediction(0, answer.word, None, answer.nbest).to_json() if args.json else describe(answer))


def describe(answer: "Answer") -> str:
    ranking = [f"{100 * choice.prob:5.1f} %  {choice.word}" for choice in answer.nbest]
    evidence = [f"\nFrom: {answer.sentence_text}"] if answer.sentence else []
    return "\n".join(ranking + evidence)


def get_args(argv: Sequence[str] | None) -> Namespace:
    parser = Parser(description=__doc__)
    flag = parser.add_argument_group("question").add_argument
    flag("--document", type=path, default="-", metavar="FILE", help="UTF-8 text (default: standard input)")
    flag("--question", required=True, metavar="TEXT", help="a sentence with XXXXX, @placeholder or ___ in it")
    flag("--candidates", nargs="+", metavar="WORD", help="choose among these (default: its words, or names)")

    flag = parser.add_argument_group("model").add_argument
    flag(
        "--pre_trained",
        type=path,
        metavar="FILE",
        help="a model file, or news (default: the small AoA Reader)",
    )
    flag("--reranker", type=path, metavar="DIR", help="reorder the answers with this re-ranker")
    flag("--pretrained_lm", metavar="NAME", help="or with a language model, such as openai-community/gpt2")

    flag = parser.add_argument_group("output").add_argument
    flag("--nbest", type=positive, default=5, metavar="N", help="answers to list (default: 5)")
    flag("--json", action="store_true", help="print one line of a predictions file")
    flag("--html", type=path, metavar="FILE", help="write a page that shows the attention")
    flag("--png", type=path, metavar="FILE", help="draw the document-by-query matrix (AoA, CAS and GA)")

    args = parser.parse_args(argv)
    if args.reranker and args.pretrained_lm:
        parser.error("give a --reranker or a --pretrained_lm; a re-ranker names its own language model")
    if args.document == "-":
        if sys.stdin.isatty():
            parser.error("give a --document, or pipe the text in")
        args.document = STANDARD_INPUT
    return args


if __name__ == "__main__":
    main()
