"""`firnc compile`: tfcompile's flags, errors, and how outputs are written."""

import os
import re
import resource
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest

from driving import (
    CONFIG,
    COUNTER,
    DIGITS,
    FIRNC,
    GRAPH,
    NETWORK,
    build,
    compile_model,
    firnc,
    hlo,
    refusal,
    run,
    start,
)

BARE = [f"--graph={GRAPH}", f"--config={CONFIG}", "--cpp_class=Model"]


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_bare_form_writes_tfcompiles_default_files():
    assert firnc(*BARE) == ""
    assert set(files()) == {"out.h", "out_model.o"}
    assert firnc("run", "out_model.o").startswith("result0 (probabilities): f32[1,10]")
    assert "//   temp bytes total: " in Path("out.h").read_text()
    umask = os.umask(0)
    os.umask(umask)
    assert stat.S_IMODE(Path("out.h").stat().st_mode) == 0o666 & ~umask


def test_the_command_of_a_tf_library_rule_works_in_silence():
    flags = """
        --entry_point=__xla_pkg__model --target_triple=x86_64-pc-linux --target_cpu=
        --out_header=model.h --out_metadata_object=metadata.o --out_function_object=model.o
        --out_constant_buffers_object=constants.o --out_session_module=session.pb
        --mlir_components=None --debug_info= --gen_name_to_index --gen_program_shape=true
        --xla_cpu_enable_xprof_traceme=false --xla_hlo_profile=false --experimental_quantize=false
    """
    xla_flags = "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false"
    done = start(FIRNC, *BARE, *flags.split(), env={"XLA_FLAGS": xla_flags})
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert Path("session.pb").exists()
    assert run(build("run_once.cc", "model.o", "metadata.o", "constants.o")) == "ran\n"


def test_fetch_nodes_need_no_graph():
    assert firnc("--dump_fetch_nodes", COUNTER[1]) == "negated,noise,sum"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--experimental_quantize", "--experimental_quantize is not supported"),
        ("--sanitize_dataflow=true", "--sanitize_dataflow is not supported"),
        ("--use_xla_nanort_runtime", "--use_xla_nanort_runtime is not supported"),
        ("--gen_name_to_index=maybe", "--gen_name_to_index is `true` or `false`"),
        ("--cpp_class=a::class", "`class` is a keyword"),
        ("--cpp_class=", "--cpp_class"),
        ("--entry_point=a-b", "not an identifier"),
        ("--target_cpu=haswel", "haswell"),
        ("--out_heder=x.h", "--out_header"),
        ("--graph=missing.pb", "cannot read missing.pb"),
        ("--graph=.", "has no saved_model.pb"),
        (f"--graph={NETWORK[0]}", "only a TensorFlow model takes a config"),
        ("--tag_set=serve", "only a SavedModel has tags"),
        ("--feed=image", "--feed"),
        ("--out_header=no/such/folder.h", "cannot write no/such/folder.h"),
        ("--out_python=a.py --out_shared_library=a.so", "use --out_shared_library=liba.so"),
        ("--out_header=.", "it is a folder"),
        ("--out_header=out_model.o", "it is named as two outputs"),
        ("--out_header=/dev/full", "No space left"),
        ("--xla_dump_to=out.h/dump", "cannot create the folder out.h/dump"),
        ("--xla_dump_hlo_pass_re=(", "--xla_dump_hlo_pass_re"),
    ],
)
def test_a_fault_is_named_and_leaves_earlier_outputs_alone(flag, message):
    for name in ["out.h", "out_model.o"]:
        Path(name).write_text("earlier")
    before = files()
    assert message in refusal(*BARE, *re.split(" (?=--)", flag))
    assert files() == before


def test_running_out_of_space_leaves_no_trace():
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, 25_000))

    message = refusal(*BARE, "--target_cpu=native", preexec_fn=limit)
    assert "cannot write out.h" in message
    assert files() == {}


def test_inputs_are_not_overwritten_and_links_are_followed():
    shutil.copy(CONFIG, "config.pbtxt")
    assert "it is an input" in refusal(*BARE, "--config=config.pbtxt", "--out_header=config.pbtxt")
    Path("real.h").touch()
    Path("out.h").symlink_to("real.h")
    firnc(*BARE)
    assert Path("out.h").is_symlink()
    assert firnc(*BARE, "--out_header=/dev/stdout") == Path("real.h").read_text()


def test_syntax_errors_give_the_place():
    model = hlo("x = f32[2] parameter(0)", "y = f32[2] negate(x x)")
    assert "model.hlo:4:" in refusal("compile", *model, "--cpp_class=A")
    Path("config.pbtxt").write_text("feed {\n  ied {}\n}")
    assert "config.pbtxt:2:3" in refusal(*BARE, "--config=config.pbtxt")


@pytest.mark.parametrize("model", [[GRAPH, CONFIG], NETWORK], ids=["graph", "hlo"])
def test_the_same_model_gives_the_same_bytes_however_it_is_saved(model):
    outputs = []
    for folder, bom, newline, cores in [("a", "", "\n", "0"), ("b é", "\ufeff", "\r\n", "0-99")]:
        Path(folder).mkdir()
        paths = [Path(folder, f"{folder}{path.name}") for path in model]
        for path, original in zip(paths, model, strict=True):
            path.write_text(bom + original.read_text(), newline=newline)
        inputs = [paths[0], *(f"--config={path}" for path in paths[1:])]
        flags = ["--cpp_class=A", f"--output_prefix={folder}/out"]
        run("taskset", "--cpu-list", cores, FIRNC, "compile", *inputs, *flags)
        outputs.append([Path(folder, name).read_bytes() for name in ["out.o", "out.h"]])
    assert outputs[0] == outputs[1]


def test_libraries_and_assembly_replace_the_object():
    flags = ["--out_static_library=model.a", "--out_shared_library=model.so", "--out_assembly=a.s"]
    firnc(*BARE, *flags, "--out_header=model.h")
    assert set(files()) == {"model.a", "model.so", "a.s", "model.h"}
    run("clang-22", "-c", "a.s")
    run("g++", "-c", "-I.", Path(__file__).with_name("programs") / "run_once.cc")
    for code in ["model.a", "./model.so", "a.o"]:
        run("g++", "run_once.o", code)
        assert run("./a.out") == "ran\n"


@pytest.mark.parametrize("cpu", ["", "native"])
def test_portable_ir_names_no_machine_and_runs_on_another(cpu):
    flags = ["--cpp_class=Model", "--out_header=model.h", f"--target_cpu={cpu}"]
    firnc("compile", *NETWORK, "--out_portable_ir=model.ll", *flags)
    code = re.sub(r";.*", "", Path("model.ll").read_text())
    assert not re.search(r"target[ -]|llvm\.(x86|aarch64)| asm ", code)
    assert re.search(r"<\d+ x float>", code)
    firnc("run", *NETWORK, "--out_dir=expected")
    firnc("run", "model.ll", "--expect=expected")

    run(
        "llc-22", "-mtriple=aarch64-linux-gnu", "-filetype=obj", "-relocation-model=pic", "model.ll"
    )
    program = build("run_once.cc", "model.o", "-static", compiler="aarch64-linux-gnu-g++")
    assert run("qemu-aarch64", program).endswith("ran\n")


def test_the_python_module_checks_its_arguments_and_keeps_random_state():
    Path("lib").mkdir()
    firnc("compile", *COUNTER, "--out_shared_library=lib/it's.so", "--out_python=counter.py")
    script = """if True:
        import numpy as np, pytest
        from counter import Model

        x, flag, rate = np.ones((3, 2), ">f4").T, np.int64([3]), np.float32(2)
        model = Model()
        total, negated, noise, updated = model(x, flag, rate=rate, total=x)
        assert (total == 3).all() and (updated == 3).all() and negated == [-3]
        assert (model(x, flag, rate, x)[2] != noise).any()
        assert (Model()(x, flag, rate, x)[2] == noise).all()
        with pytest.raises(TypeError, match="x must be float32, not float64"):
            model(np.float64(x), flag, rate, x)
        with pytest.raises(ValueError, match=r"shape .2, 3., not .3, 2."):
            model(x.T, flag, rate, x)
    """
    run(sys.executable, "-c", script)
    run(sys.executable, "-m", "mypy", "--strict", "counter.py")

    firnc("compile", *DIGITS, "--out_shared_library=lib/it's.so")
    assert "does not match" in start(sys.executable, "-c", script).stderr


def test_winograd_can_be_turned_off():
    model = hlo(
        "x = f32[1,56,56,64] parameter(0)",
        f"wave = f32[36864] constant({{{', '.join(str(i % 7) for i in range(36864))}}})",
        "w = f32[3,3,64,64] reshape(wave)",
        "y = f32[1,54,54,64] convolution(x, w), window={size=3x3}, dim_labels=b01f_01io->b01f",
    )
    assert "winograd" in firnc("kernels", *model).lower()
    assert "winograd" not in firnc("kernels", *model, "--no_winograd").lower()


def test_a_starter_config_compiles():
    assert "Softmax" in firnc("inspect", GRAPH)
    Path("config.pbtxt").write_text(firnc("inspect", GRAPH, "--starter_config"))
    compile_model([GRAPH, "--config=config.pbtxt"])
    assert "(arg0: f32[1,5,3]) -> (f32[1,10])" in Path("model.h").read_text()
    assert "--feed=image:" in refusal(f"--graph={GRAPH}", "--cpp_class=A")


def test_the_lists_of_ops_and_targets():
    assert {"Conv2D", "MatMul"} <= set(firnc("ops").splitlines())
    assert "aarch64" in firnc("targets")


def test_an_unusable_temporary_folder_is_blamed(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("TMPDIR", "file")
    for flag in ("--out_static_library=model.a", "--add_pass=same:import:cat"):
        said = refusal("compile", *DIGITS, "--cpp_class=Model", flag)
        assert "cannot write in the temporary folder file" in said
        assert "set TMPDIR" in said


def test_a_model_can_stand_in_place_of_the_subcommand():
    firnc(*DIGITS, "--cpp_class=Model", "--output_prefix=new/model")
    assert "class Model" in Path("new/model.h").read_text()
    assert "not a graph" in refusal("opt", DIGITS[0])


def test_a_v1_checkpoint_is_found_by_the_savers_list():
    Path("graph.pbtxt").write_text(COUNTER[0].read_text())
    Path("checkpoint").write_text('model_checkpoint_path: "/elsewhere/model.ckpt"\r\n')
    Path("model.ckpt").write_text("junk")
    assert refusal("run", "graph.pbtxt").startswith("error: model.ckpt: ")
