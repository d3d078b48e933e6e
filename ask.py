"""Fill the gap in a question about a raw text, in English or Chinese."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cloze_reader.common.cli import Parser, as_command, flag_adder, positive
from cloze_reader.common.errors import UserError
from cloze_reader.common.flags import NBEST, add_shared

if TYPE_CHECKING:
    from cloze_reader.answering import Answer

__all__ = ["main"]


@as_command()
def main(argv: Sequence[str] | None = None) -> None:
    args = get_args(argv)
    # Imported here, so that --help is instant.
    from cloze_reader.common.files import read_text
    from cloze_reader.common.outputs import PAGE, PICTURE, check_all_writable
    from cloze_reader.evaluation.predictions import Prediction
    from cloze_reader.model import Model, load
    from cloze_reader.network.backend import start_backend

    document, model = read_text(args.document), load(args.pre_trained)
    check_all_writable([(args.html, PAGE), (args.png, PICTURE)], [args.document, model.path])
    if args.threads and isinstance(model, Model):
        start_backend(args.threads, "float32")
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
    flag = flag_adder(parser.add_argument_group("question"))
    flag("document", "a file of UTF-8 text, or - for standard input", default="-")
    flag("question", "a sentence with XXXXX, @placeholder or ___ in it", str, required=True, metavar="TEXT")
    candidates = "the answers to choose among (default: the document's words, or for a news model its names)"
    flag("candidates", candidates, str, nargs="+", metavar="WORD")

    flag = flag_adder(parser.add_argument_group("model"))
    flag("pre_trained", "a model file, or news for the news model (default: the small AoA Reader)")
    flag("reranker", "reorder the answers with the re-ranker in this folder")
    flag("pretrained_lm", "reorder them with a language model, such as openai-community/gpt2", metavar="NAME")
    add_shared(flag, ["threads"])

    flag = flag_adder(output := parser.add_argument_group("output"))
    flag("nbest", "how many answers to list", positive, NBEST)
    output.add_argument("--json", action="store_true", help="print one line of a predictions file")
    flag("html", "write a page that shows the attention")
    flag("png", "draw the document-by-query matrix (AoA, CAS and GA)")

    args = parser.parse_args(argv)
    if args.reranker and args.pretrained_lm:
        parser.error("give a --reranker or a --pretrained_lm; a re-ranker names its own language model")
    if args.document == "-":
        if sys.stdin.isatty():
            parser.error("give a --document, or pipe the text in")
        args.document = "/dev/stdin"
    return args


if __name__ == "__main__":
    main()
