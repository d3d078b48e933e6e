"""Predictions as a table that a spreadsheet opens, with a row for each question."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from cloze_reader.common.files import AnyPath, atomic

if TYPE_CHECKING:
    from cloze_reader.evaluation.predictions import Prediction

DELIMITERS = {".csv": ",", ".tsv": "\t"}
COLUMNS = ["id", "question", "prediction", "probability", "answer", "right"]


def write_spreadsheet(path: AnyPath, predictions: list["Prediction"], questions: Iterable[str]) -> None:
    """The last two columns are left out if no question has an answer."""
    width = None if any(said.answers for said in predictions) else -2
    # Without a byte-order mark, Excel does not read the file as UTF-8.
    with atomic(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        delimiter = DELIMITERS[Path(path).suffix.lower()]
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(COLUMNS[:width])
        for said, question in zip(predictions, questions, strict=True):
            right = int(said.correct) if said.answers else ""
            row = [said.id, question, said.prediction, round(said.nbest[0].prob, 6), said.answer or "", right]
            writer.writerow([_as_text(cell) if isinstance(cell, str) else cell for cell in row[:width]])


def _as_text(cell: str) -> str:
    """One line, after an apostrophe if a spreadsheet would otherwise run it as a formula."""
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(tuple("=+-@＝＋－＠")) else cell
