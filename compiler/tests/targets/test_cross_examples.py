"""The examples for other targets. `make test-targets` has their tools."""

from driving import ROOT, run


def test_keyword_spotting_on_cortex_m():
    assert "I heard: yes\nI heard: stop\n" in run(ROOT / "examples/cortex-m/run.sh")


def test_digits_in_node():
    assert run(ROOT / "examples/wasm/run.sh") == "That is a 5\n"
