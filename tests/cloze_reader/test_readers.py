"""AS, CAS, AoA and GA against plain loops over the papers' equations, in double precision."""

from dataclasses import replace

import numpy as np
import pytest

import theano_backend  # noqa: F401

import theano
import theano.tensor as T
from lasagne.layers import get_output

import cloze_reader
from cloze_reader import readers
from cloze_reader.data.batches import BatchMaker
from tests.networks import batch_of, corpus_of, network_for, new_network

QUESTIONS = [
    ("the fox saw the hen and the Fox ran", "the XXXXX ran off", "fox"),
    ("hen", "XXXXX", "hen"),
    ("a hen saw a dog", "a dog saw the XXXXX and ran", "hen"),
]
CORPUS = corpus_of(*QUESTIONS)
VARIANTS = [
    ("as", {}),
    ("aoa", {"gap_guide": 0}),
    ("cas", {"cas_mode": "avg"}),
    ("cas", {"cas_mode": "max"}),
    *(("cas", {"cas_mode": mode, "cas_softmax": True}) for mode in ("sum", "avg", "max")),
    ("ga", {}),
    ("ga", {"hops": 2, "in_query": True}),
    *((reader, {"in_query": True, "gap_guide": 0}) for reader in ("as", "cas", "aoa")),
]


@pytest.fixture(
    scope="module", params=VARIANTS, ids=lambda pair: "-".join([pair[0], *map(str, pair[1].values())])
)
def network(request):
    return network_for(CORPUS, request.param[0], **request.param[1])


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def gru(vectors, weights, layer):
    def gate(name):
        return (weights[f"{layer}.{kind}_{name}"] for kind in ("W_in_to", "W_hid_to", "b"))

    (W_r, U_r, b_r), (W_u, U_u, b_u), (W_c, U_c, b_c) = map(
        gate, ("resetgate", "updategate", "hidden_update")
    )
    h, states = np.zeros(len(b_r)), []
    for x in vectors:
        r = 1 / (1 + np.exp(-(x @ W_r + h @ U_r + b_r)))
        u = 1 / (1 + np.exp(-(x @ W_u + h @ U_u + b_u)))
        h = (1 - u) * h + u * np.tanh(x @ W_c + r * (h @ U_c) + b_c)
        states.append(h)
    return states


def word_probabilities(network, weights, document, query):
    def both_ways(vectors, name):
        return gru(vectors[::-1], weights, f"{name}_layer1")[::-1], gru(
            vectors, weights, f"{name}_back_layer1"
        )

    settings = network.settings
    x, y = ([weights["embeddings.W"][network.vocabulary.ids[w]] for w in text] for text in (document, query))
    for hop in range(1, settings.hops if settings.reader == "ga" else 1):
        q = np.hstack(both_ways(y, f"q{hop}"))
        x = [d_i * (softmax(q @ d_i) @ q) for d_i in np.hstack(both_ways(x, f"d{hop}"))]
    if settings.in_query:
        x = [np.append(x_i, word in query) for x_i, word in zip(x, document, strict=True)]
    d = np.hstack(both_ways(x, "d"))
    backward, forward = both_ways(y, "q")
    if settings.reader == "ga":
        s = softmax(d @ np.hstack([backward, forward])[query.index("XXXXX")])
    elif settings.reader == "as":
        s = softmax([d_i @ np.hstack([backward[0], forward[-1]]) for d_i in d])
    else:
        M = np.array([[d_i @ q_t for q_t in np.hstack([backward, forward])] for d_i in d])
        alphas = [softmax(column) for column in M.T]
        if settings.reader == "aoa":
            beta = np.mean([softmax(row) for row in M], axis=0)
            s = sum(beta_t * alpha_t for beta_t, alpha_t in zip(beta, alphas, strict=True))
        else:
            merged = {"sum": np.sum, "avg": np.mean, "max": np.max}[settings.cas_mode](alphas, axis=0)
            s = softmax(merged) if settings.cas_softmax else merged / merged.sum()
    return {word: sum(s[i] for i, other in enumerate(document) if other == word) for word in document}


def plain_loss(network, weights):
    shares = [word_probabilities(network, weights, d.split(), q.split())[a] for d, q, a in QUESTIONS]
    return -np.mean(np.log(shares))


@pytest.mark.parametrize("examples", [(0, 1, 2), (2, 0), (0,), (1,), (2,), (1, 1)])
def test_probabilities_match_the_equations_whatever_the_batch(network, examples):
    batch = batch_of(CORPUS, network, *examples)
    for example, output, columns in zip(examples, network.predict(batch), batch.choice_columns, strict=True):
        document, query, _ = QUESTIONS[example]
        expected = word_probabilities(network, network.get_weights(), document.split(), query.split())
        ours = dict(
            zip((CORPUS.words[word] for word in CORPUS.choices(example)), output[columns], strict=True)
        )
        assert ours == pytest.approx(expected, abs=2e-6)


def test_gradients_match_finite_differences_of_the_equations(network):
    run = network.compile([network.loss, *T.grad(network.loss, list(network.parameters.values()))])
    loss, *gradients = run(batch_of(CORPUS, network))
    weights = {name: array.astype(float) for name, array in network.get_weights().items()}
    assert loss == pytest.approx(plain_loss(network, weights), abs=1e-5)
    rng = np.random.default_rng(1)
    for (name, array), gradient in zip(weights.items(), gradients, strict=True):
        direction = rng.normal(size=array.shape)
        up, down = (plain_loss(network, weights | {name: array + step * direction}) for step in (1e-6, -1e-6))
        assert (gradient * direction).sum() == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-6), name


@pytest.mark.parametrize("att_func", ["bilinear", "mlp", "dot", "avg", "last"])
def test_stanford_ignores_padding_and_batch_mates(att_func):
    corpus = corpus_of(("@entity7 met @entity3 and @entity9", "then XXXXX ran", "@entity3"),
                       ("@entity1 @entity7", "XXXXX", "@entity1"))  # fmt: skip
    network = network_for(corpus, "stanford", att_func=att_func)
    together = network.predict(batch_of(corpus, network))
    for example, entities in enumerate([3, 2]):
        assert np.count_nonzero(together[example]) == entities
        np.testing.assert_allclose(
            network.predict(batch_of(corpus, network, example))[0], together[example], 1e-5
        )


def test_unseen_words_have_their_own_sums_and_vectors():
    network = network_for(CORPUS, "aoa")
    news = corpus_of(
        ("Quill saw Brack saw Quill", "Brack saw XXXXX", "Quill"), ("the Zed ran", "XXXXX", "Zed")
    )
    alone, together = batch_of(news, network, 0), batch_of(news, network, 1, 0)
    seen = network.inspect(alone)
    quill, _, brack = seen["probabilities"][0][alone.choice_columns[0]]
    assert (quill, brack) == pytest.approx((seen["attention"][0, [0, 4]].sum(), seen["attention"][0, 2]))
    assert len(np.unique(together.unseen_vectors, axis=0)) == 3
    assert network.predict(together)[1][together.choice_columns[1]][0] == pytest.approx(quill)


def test_loss_and_update_stay_finite_when_the_answer_gets_no_attention():
    network = network_for(CORPUS, "as", hidden_size=200)
    corpus = corpus_of(*((QUESTIONS[0][0], QUESTIONS[0][1], word) for word in QUESTIONS[0][0].split()))
    # Every unit then holds the same ±1, the sign of its word's vector, so that scores are ±400.
    fills = {"W_in_to_hidden_update": 1000, "b_updategate": 50}
    weights = {
        name: w if name == "embeddings.W" else np.full_like(w, fills.get(name.split(".")[-1], 0))
        for name, w in network.get_weights().items()
    }
    network.set_weights(weights, "")
    batch = batch_of(corpus, network)
    assert network.predict(batch)[np.arange(len(corpus)), batch.answer].min() == 0
    assert np.isfinite(network.train(batch, 0.001))
    assert all(np.isfinite(weights).all() for weights in network.get_weights().values())


def test_aoa_starts_as_its_paper_says():
    tiny = network_for(CORPUS, "aoa", embedding_size=40)
    weights = new_network(tiny.settings, tiny.vocabulary).get_weights()
    assert 0.045 < abs(weights.pop("embeddings.W")).max() <= 0.05
    for name, array in weights.items():
        expected = np.eye(3) if array.ndim == 2 else 0
        np.testing.assert_allclose(array.T @ array, expected, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("reader", ["stanford", "as", "cas", "aoa", "ga"])
def test_theanos_full_optimiser_leaves_the_probabilities_as_they_are(reader):
    """Users compile the layers with theano.function, which also rearranges sums for the BLAS."""
    corpus = corpus_of(("a b c a d", "XXXXX c", "a", "a", "b", "d"), ("c b", "a XXXXX b", "b", "b", "c"))
    network = network_for(corpus, reader)
    batch, output = (
        batch_of(corpus, network),
        get_output(network.outputs["probabilities"], deterministic=True),
    )
    expected = network.predict(batch)
    with theano.change_flags(cxx=""):
        options = {"mode": theano.Mode("py", "fast_run"), "on_unused_input": "ignore"}
        predict = theano.function(list(network.inputs.sources), output, **options)
    found = predict(*network.values(batch))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_loss_may_bring_an_input_of_its_own_even_after_predicting():
    def weighted(y, x, s):
        weights = x.feature(lambda batch: batch.document_mask.sum(axis=1), (None,)).input_var
        return -(weights * T.log(cloze_reader.answer_probability(y, x))).sum()

    network = network_for(CORPUS, "as")
    network.reader, batch = network.reader._replace(loss=weighted), batch_of(CORPUS, network)
    shares = network.predict(batch)[np.arange(3), batch.answer]
    assert network.train(batch, 0) == pytest.approx(-np.log(shares) @ [9, 1, 5], rel=1e-5)
    np.testing.assert_array_equal(network.predict(batch)[np.arange(3), batch.answer], shares)


@pytest.mark.parametrize("whole_words", [True, False])
def test_dropout_takes_a_word_from_the_whole_batch_or_single_numbers(whole_words):
    network = network_for(CORPUS, "aoa", dropout_rate=0.5, word_dropout=whole_words, embedding_size=40)
    x, batch = network.inputs, batch_of(CORPUS, network)
    run = network.compile(get_output([*readers.embed(x, network.settings), x.vectors]))
    words, dropped = np.concatenate([batch.document, batch.query], axis=1), set()
    for _ in range(3):
        document, query, vectors = run(batch)
        factors = np.concatenate([document, query], axis=1) / vectors[words]
        assert set(np.unique(factors)) == {0, 2}
        assert all(np.ptp(factors[words == word]) == 0 for word in np.unique(words)) == whole_words
        dropped.add(factors.tobytes())
    assert len(dropped) == 3


def test_the_guide_fades_into_the_papers_loss_and_spares_a_query_with_no_gap():
    corpus = corpus_of(QUESTIONS[2], ("a hen saw a dog", "who saw a dog", "hen"))
    network = network_for(corpus, "aoa", gap_guide=100)
    batch = batch_of(corpus, network)
    seen = network.inspect(batch)
    papers = -np.log(seen["probabilities"][[0, 1], batch.answer])
    guided = -np.log(seen["matrix"][0, 1, 4]) - 0.1 * np.log(seen["beta"][0, 4])  # the hen, and the gap
    assert abs(guided - papers[0]) > 0.05
    for update, share in (0, 1), (75, 0.25), (100, 0), (500, 0):
        expected = (share * guided + (1 - share) * papers[0] + papers[1]) / 2
        assert network.train(replace(batch, update=update), 0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("relabeling", [True, False])
def test_stanfords_guide_adds_the_attention_on_the_answer_and_fades(relabeling):
    document = "@entity7 met @entity3 and @entity7 left"
    corpus = corpus_of(
        (document, "XXXXX left", "@entity7"), ("a @entity3 saw @entity7", "who saw", "@entity3")
    )
    network = network_for(corpus, "stanford", gap_guide=100, relabeling=relabeling)
    batch = batch_of(corpus, network)
    seen = network.inspect(batch)
    papers = -np.log(seen["probabilities"][[0, 1], batch.answer]).mean()
    guide = -np.log([seen["attention"][0, [0, 4]].sum(), seen["attention"][1, 1]]).mean()
    for update, share in (0, 1), (75, 0.25), (100, 0), (500, 0):
        assert network.train(replace(batch, update=update), 0) == pytest.approx(
            papers + share * guide, rel=1e-5
        )


def test_the_model_is_a_running_mean_of_the_weights_and_training_does_not_see_it():
    plain, averaging = (network_for(CORPUS, "as", average_weights=window) for window in (0, 14))
    batch = batch_of(CORPUS, plain)
    for update in range(1, 86):
        losses = [network.train(replace(batch, update=update - 1), 0.01) for network in (plain, averaging)]
        assert losses[0] == losses[1]
        if update <= 50:
            mean = plain.get_weights()
        elif update % 10 == 0:
            share = 10 / min(14, update / 5)
            mean = {name: (1 - share) * mean[name] + share * w for name, w in plain.get_weights().items()}
        with averaging.averaged():
            probabilities = averaging.predict(batch)
    for name, weights in averaging.get_weights().items():
        np.testing.assert_allclose(weights, mean[name], atol=1e-6)
    plain.set_weights(mean, "")
    np.testing.assert_allclose(probabilities, plain.predict(batch), atol=1e-6)


def test_ga_trains_among_the_candidates_and_reads_a_query_with_no_gap_whole():
    corpus = corpus_of((*QUESTIONS[2], "hen", "dog", "absent"), ("a hen saw a dog", "who saw", "hen"))
    network = network_for(corpus, "ga")
    batches = BatchMaker(corpus, network.vocabulary, network.settings, network.traits)
    batch = batches.training_batch(np.arange(2), 0)
    seen = network.inspect(batch)
    np.testing.assert_array_equal(seen["beta"], [[0, 0, 0, 0, 1, 0, 0], [0.5, 0.5, 0, 0, 0, 0, 0]])
    (_, hen, _, _, dog), (_, other_hen, *_) = seen["attention"]
    assert network.train(batch, 0) == pytest.approx(-np.log([hen / (hen + dog), other_hen]).mean(), rel=1e-5)
