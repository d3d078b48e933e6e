"""What the papers print: each set's size, and each row's accuracy in per cent."""

from collections.abc import Mapping
from dataclasses import dataclass

from cloze_reader.evaluation.results import SPLITS

REBUILT_TRAINING = " (rebuilt training)"  # ends a set's title if only its other two splits are official
REBUILT_NEWS = " (rebuilt training and validation)"  # and if only a test sample is official


@dataclass(frozen=True)
class PaperSet:
    title: str
    preset: str
    counts: tuple[int, int, int]  # questions in each of SPLITS

    def has_counts(self, counts: Mapping[str, int], title: str) -> bool:
        """Rebuilt training questions beside official ones may be of any number."""
        first = 1 if title.endswith(REBUILT_TRAINING) else 0
        return tuple(counts[split] for split in SPLITS[first:]) == self.counts[first:]


SETS = {
    "cnn": PaperSet("CNN", "cnn", (380_298, 3_924, 3_198)),
    "dailymail": PaperSet("Daily Mail", "dailymail", (879_450, 64_835, 53_182)),
    "NE": PaperSet("CBT", "cbt-ne", (108_719, 2_000, 2_500)),
    "CN": PaperSet("CBT", "cbt-cn", (120_769, 2_000, 2_500)),
}
TABLES = {"cnn": ["cnn"], "dailymail": ["dailymail"], "cbt": ["NE", "CN"]}

_AS, _CAS, _AOA = "Kadlec 2016", "Cui 2016", "Cui 2017"
_STANFORD = "Chen 2016, v2"
_BEST = "best on validation"

# For each row: validation/test accuracy on each of SETS, then the paper and which statistic it reports.
FIGURES = {
    "frequency": ("30.5/33.2 25.6/25.5 29.9/33.5 27.3/28.1", ""),
    "exclusive_frequency": ("36.6/39.3 32.7/32.8 - -", ""),
    "sliding_window": ("- - 17.8/16.8 19.9/19.6", ""),
    "word_distance": ("50.5/50.9 56.4/55.5 43.6/39.8 37.1/36.4", ""),
    "kneser_ney": ("- - 48.1/39.0 57.7/54.4", ""),
    "classifier": ("65.6/– - - -", f"{_STANFORD}: without the parse feature; with it, 67.1 / 67.9"),
    "stanford": ("73.8/73.6 77.6/76.6 - -", f"{_STANFORD}: mean of 5 runs"),
    "stanford_plain": ("72.5/72.7 76.9/76.0 - -", f"{_STANFORD}: mean of 5 runs"),
    "stanford_ensemble": ("77.2/77.6 80.2/79.2 - -", f"{_STANFORD}: ensemble of 5 runs"),
    "stanford_plain_ensemble": ("76.2/76.5 79.5/78.7 - -", f"{_STANFORD}: ensemble of 5 runs"),
    "as": ("68.6/69.5 75.0/73.9 73.8/68.6 68.8/63.4", f"{_AS}: {_BEST}, of dozens of runs"),
    "as_top": ("73.9/75.4 78.1/77.1 74.5/70.6 71.1/68.9", f"{_AS}: top 70 % of dozens of runs"),
    "as_greedy": ("74.5/74.8 78.7/77.7 76.2/71.0 72.4/67.5", f"{_AS}: greedy, from dozens of runs"),
    "cas_avg": ("68.2/70.0 - 74.2/69.2 68.2/65.7", f"{_CAS}: one model, {_BEST}"),
    "cas_renormalised": ("68.2/70.0 - 74.2/69.2 68.2/65.7", f"{_CAS}: its avg, {_BEST}"),
    "aoa": ("73.1/74.4 - 77.8/72.0 72.2/69.4", f"{_AOA}: one model, {_BEST}"),
    "aoa_global": ("- - 78.3/72.6 73.9/71.2", f"{_AOA}: one model, {_BEST}"),
    "aoa_local": ("- - 79.4/73.8 74.7/71.7", f"{_AOA}: one model, {_BEST}"),
    "aoa_reranked": ("- - 79.6/74.0 75.7/73.1", f"{_AOA}: one model, {_BEST}"),
    "aoa_ensemble": ("- - 78.9/74.5 74.7/70.8", f"{_AOA}: ensemble of the 4 best runs"),
    "aoa_ensemble_reranked": ("- - 80.3/75.6 77.0/74.1", f"{_AOA}: ensemble of the 4 best runs"),
    "ga": ("77.9/77.9 81.5/80.9 –/74.9 –/70.7", "Dhingra 2017: each set's best variant, with GloVe"),
    "gpt2": ("- - 83.4/– 87.65/–", "Radford 2019: its smallest model"),
}
_ABLATION = {"in_passage": 67.1, "in_question": 67.0, "frequency": 63.7, "position": 65.9, "ngram": 60.5}
_ABLATION |= {"distance": 65.4, "cooccurrence": 66.0}
FIGURES |= {
    f"without_{name}": (f"{valid}/– - - -", f"{_STANFORD}: with the parse feature")
    for name, valid in _ABLATION.items()
}


def paper_figure(set_name: str, row: str) -> tuple[str, str, str]:
    """Validation accuracy, test accuracy and what they are; all empty where no paper has the row."""
    figures, statistic = FIGURES.get(row, ("- - - -", ""))
    figure = dict(zip(SETS, figures.split(), strict=True))[set_name]
    if figure == "-":
        return "", "", ""
    valid, test = figure.split("/")
    return valid, test, statistic or ("Hill 2016" if set_name in TABLES["cbt"] else "Hermann 2015")
