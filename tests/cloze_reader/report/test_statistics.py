import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ttest_ind

from cloze_reader.evaluation.significance import mcnemar_p, paired_bootstrap, welch_p, wilson_interval


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_interval_and_exact_test_agree_with_scipy(right, wrong):
    if right + wrong == 0:
        assert (wilson_interval(0, 0), mcnemar_p(0, 0)) == ((0, 100), 1)
        return
    expected = binomtest(right, right + wrong)
    low, high = expected.proportion_ci(method="wilson")
    assert wilson_interval(right, right + wrong) == pytest.approx((100 * low, 100 * high))
    assert mcnemar_p(right, wrong) == pytest.approx(expected.pvalue, rel=1e-6)


def test_mcnemar_by_hand():
    assert mcnemar_p(1, 9) == mcnemar_p(9, 1) == pytest.approx(2 * (1 + 10) / 2**10)


def test_bootstrap_agrees_with_resampling_the_documents_one_by_one():
    rng = np.random.default_rng(1)
    documents = np.r_[np.arange(150), rng.integers(0, 150, 350)]
    first, second = rng.random(500) < 0.6, rng.random(500) < 0.63
    gains, sizes = np.bincount(documents, 1.0 * second - first), np.bincount(documents)
    picks = rng.integers(0, 150, (20_000, 150))
    differences = 100 * gains[picks].sum(axis=1) / sizes[picks].sum(axis=1)
    found = paired_bootstrap(first, second, documents, 20_000)
    assert [found.low, found.high] == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=0.25)
    assert found.p == pytest.approx(2 * min(np.mean(differences <= 0), np.mean(differences >= 0)), abs=0.025)


def test_repeating_the_questions_on_a_document_adds_no_evidence():
    first, second, documents = [True, False, False, True] * 5, [False, True, True, True] * 5, [*range(20)]
    once = paired_bootstrap(first, second, documents)
    assert paired_bootstrap(first * 9, second * 9, documents * 9) == once
    assert paired_bootstrap(first * 9, second * 9, range(180)).p < 0.01 < once.p


def test_a_system_does_not_differ_from_itself():
    found = paired_bootstrap([True, False], [True, False], [0, 1])
    assert (found.low, found.high, found.p) == (0, 0, 1)


def simulate(rng, seeds, gain, seed_spread=0.03):
    """Two methods on 150 documents of two questions. A document's difficulty is shared by every run."""
    chance = np.repeat(rng.uniform(0.2, 0.7, 150), 2)
    return (rng.random((seeds, 300)) < chance + g + rng.normal(0, seed_spread, (seeds, 1)) for g in (0, gain))


def test_the_bootstrap_over_seeds_agrees_with_resampling_seeds_and_documents_one_by_one():
    rng = np.random.default_rng(2)
    (first, second), documents = simulate(rng, 4, 0.04), np.arange(300) // 2
    second = second[:3]

    def accuracy(runs, questions):
        return 100 * runs[rng.integers(len(runs), size=len(runs))][:, questions].mean()

    picks = (2 * rng.integers(150, size=150) + [[0], [1]] for _ in range(6000))
    gains = [accuracy(second, questions) - accuracy(first, questions) for questions in picks]
    found = paired_bootstrap(first, second, documents, 6000)
    assert [found.low, found.high] == pytest.approx(np.percentile(gains, [2.5, 97.5]), abs=0.5)


def test_the_interval_over_seeds_covers_the_true_gain_where_one_that_ignores_seeds_does_not():
    rng, documents = np.random.default_rng(3), np.arange(300) // 2
    covered = np.zeros(2)
    for _ in range(100):
        first, second = simulate(rng, 10, 0.05, seed_spread=0.08)
        found = [paired_bootstrap(first[:n], second[:n], documents, 200) for n in (10, 1)]
        covered += [interval.low < 5 < interval.high for interval in found]
    assert covered[0] >= 88 and covered[1] <= 65


def test_welchs_test_agrees_with_scipy_and_takes_seeds_that_do_not_vary():
    first, second = [70.0, 71.5, 69.2], [72.0, 75.1, 71.9, 73.3]
    assert welch_p(first, second) == pytest.approx(ttest_ind(first, second, equal_var=False).pvalue)
    assert (welch_p([50, 50], [50, 50]), welch_p([50, 50], [60, 60])) == (1, 0)


def test_with_three_seeds_welchs_test_removes_the_bootstraps_false_alarms():
    rng, documents = np.random.default_rng(0), np.arange(300) // 2
    methods = [list(simulate(rng, 3, 0, seed_spread=0.08)) for _ in range(300)]
    alarms = [pair for pair in methods if paired_bootstrap(*pair, documents, 100).p < 0.05]
    confirmed = [1 for first, second in alarms if welch_p(first.mean(axis=1), second.mean(axis=1)) < 0.05]
    assert len(confirmed) <= 0.05 * len(methods) < len(alarms)
