"""XLA reads the dumped protocol buffers, and finds in them the program that firnc has."""

from pathlib import Path

import pytest
from jaxlib import _hlo

from driving import DIGITS, MODELS, NETWORK, compile_model, firnc, only


def contents(envelope):
    """The only field of a message, which is the first and a message itself."""
    assert envelope[0] == 0x0A
    last_byte_of_length = next(i for i, byte in enumerate(envelope) if i > 0 and byte < 0x80)
    return envelope[last_byte_of_length + 1 :]


@pytest.mark.parametrize(
    "model", [[MODELS / "every_op.hlo"], NETWORK, DIGITS], ids=lambda m: m[0].stem
)
def test_xla_reads_the_same_program(model):
    flags = ["--xla_dump_to=dump", "--xla_dump_hlo_as_proto", "--out_session_module=session.pb"]
    compile_model(model, "--target_cpu=native", *flags)
    assert contents(Path("session.pb").read_bytes()) == only("dump/*before*.hlo.pb").read_bytes()

    firnc("run", *model, "--interpret", "--out_dir=expected")
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    for stage in ["before", "after"]:
        proto = contents(only(f"dump/*{stage}_optimizations.hlo.pb").read_bytes())
        module = _hlo.HloModule.from_serialized_hlo_module_proto(proto)
        Path("from_xla.hlo").write_text(module.to_string(options))
        firnc("run", "from_xla.hlo", "--interpret", "--expect=expected")
