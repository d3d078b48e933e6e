import pytest

from tests.support import ROOT, python


@pytest.mark.parametrize("name", ["main", "config", "utils", "ask"])
@pytest.mark.parametrize("order", ["{0}, cloze_reader.{0}", "cloze_reader.{0}, {0}"])
def test_a_flat_script_is_one_module_under_both_names(name, order):
    program = (
        f"import sys, {order.format(name)}; print({name} is cloze_reader.{name}, 'theano' in sys.modules)"
    )
    assert python("-c", program).stdout == "True False\n"


@pytest.mark.parametrize("line", ["import theano.tensor", "from lasagne.layers import DenseLayer"])
def test_theano_and_lasagne_import_after_the_package(line):
    program = f"import cloze_reader; {line}; import theano, lasagne; print(theano.config.floatX)"
    assert python("-c", program).stdout == "float32\n"


def test_setup_makes_the_checkout_importable_from_any_folder(tmp_path):
    elsewhere = {"cwd": tmp_path, "env": {"PYTHONPATH": ""}}
    assert python("-c", "import cloze_reader; print(cloze_reader.ROOT)", **elsewhere).stdout == f"{ROOT}\n"
    assert python("-m", "rerank", "--help", **elsewhere).stdout.startswith("usage: python -m rerank")
