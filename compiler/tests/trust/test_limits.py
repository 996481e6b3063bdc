"""What is past a limit gets its message soon, and in little memory."""

import functools
import resource
from pathlib import Path

import pytest

from driving import compile_model, hlo, refusal

SIXTEEN_GB = "f64[2000000000]"
ADD = "add { a = f64[] parameter(0) b = f64[] parameter(1) ROOT c = f64[] add(a, b) }"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refused_compile(model, *flags):
    return refusal("compile", *model, "--cpp_class=A", *flags, preexec_fn=cap)


def write(name, text):
    Path(name).write_text(text)
    return [name]


@pytest.mark.parametrize(
    "shape", ["f32[2147483648]", "f32[65536,65536]", "f32[4294967296,4294967296]", f"f32{[1] * 65}"]
)
def test_a_shape_that_is_too_large(shape):
    assert "limit" in refused_compile(hlo(f"x = {shape} parameter(0)"))


@pytest.mark.parametrize(
    ("name", "start", "opening"),
    [
        ("model.hlo", "HloModule m ENTRY e { x = ", "("),
        ("model.hlo", "HloModule m ENTRY e { x = f32[1] constant(", "{"),
        ("model.hlo", "HloModule m ENTRY e { x = f32[] parameter(0), sharding=", "{"),
        ("model.pbtxt", "node { ", "attr { value { func { "),
    ],
)
def test_brackets_without_end(name, start, opening):
    assert f"{name}:1:" in refused_compile(write(name, start + opening * 200_000))


def calls(levels, each):
    """Each function calls the one before it `each` times."""
    lines = ["HloModule m", "f0 { x0 = f32[] parameter(0) ROOT y = f32[] tanh(x0) }"]
    for level in range(levels):
        body = [f"x{n + 1} = f32[] call(x{n}), to_apply=f{level}" for n in range(each)]
        lines.append(f"f{level + 1} {{ x0 = f32[] parameter(0) {' '.join(body)} }}")
    lines[-1] = f"ENTRY {lines[-1]}"
    return write("model.hlo", "\n".join(lines))


def test_calls_that_multiply():
    assert "2000000" in refused_compile(calls(60, each=2))


FLOAT = 'attr { key: "dtype" value { type: DT_FLOAT } }'


def integers(name, count, value):
    tensor = f"dtype: DT_INT32 tensor_shape {{ dim {{ size: {count} }} }} int_val: {value}"
    value = f'attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }}'
    return f'node {{ name: "{name}" op: "Const" {value} }}'


def function(name, *callees):
    """It passes its argument through each of the callees."""
    values = ["a", *(f"n{n}:r:0" for n in range(len(callees)))]
    nodes = [
        f'node_def {{ name: "n{n}" op: "{callee}" input: "{values[n]}" }}'
        for n, callee in enumerate(callees)
    ]
    ports = 'input_arg { name: "a" type: DT_FLOAT } output_arg { name: "r" type: DT_FLOAT }'
    result = f'ret {{ key: "r" value: "{values[-1]}" }}'
    return f'function {{ signature {{ name: "{name}" {ports} }} {" ".join(nodes)} {result} }}'


def library(*functions):
    return f"library {{ {' '.join(functions)} }}"


# Each has an op that takes `x` and perhaps `n`, the rest of the graph, and the limit that it meets.
GRAPHS = {
    "recursion": ("f", library(function("f", "g"), function("g", "f")), "64 deep"),
    "calls": (
        "f0",
        library(*(function(f"f{n}", *[f"f{n + 1}"] * 2) for n in range(40)), function("f40")),
        "2000000",
    ),
    "elements": ("Tile", integers("n", 1, 2**30), "2147483647"),
    "constant": ("Reshape", integers("n", 2**30, 1), "4194304"),
    "fourier": ("RFFT", integers("n", 1, 2**25), "16777216"),
}


@pytest.mark.parametrize(("op", "rest", "limit"), GRAPHS.values(), ids=GRAPHS)
def test_a_graph_past_a_limit(op, rest, limit):
    inputs = '"x"' if rest.startswith("library") else '"x", "n"'
    x = f'node {{ name: "x" op: "Placeholder" {FLOAT} }}'
    model = write("graph.pbtxt", f'{x} node {{ name: "y" op: "{op}" input: [{inputs}] }} {rest}')
    assert limit in refused_compile(model, f"--feed=x:{2**25}", "--fetch=y")


@pytest.mark.parametrize(
    ("node", "limit"),
    [
        ('op: "ResizeBilinear" input: ["x", "sides"]', "16777216"),
        (
            'op: "DynamicPartition" input: ["x", "owner"] '
            'attr { key: "num_partitions" value { i: 1000000 } }',
            "16384",
        ),
    ],
    ids=["resize", "parts"],
)
def test_an_op_past_its_own_limit(node, limit):
    x = f'node {{ name: "x" op: "Placeholder" {FLOAT} }}'
    rest = integers("sides", 2, 2**25) + integers("owner", 1, 0)
    model = write("graph.pbtxt", f'{x} node {{ name: "y" {node} }} {rest}')
    assert limit in refused_compile(model, "--feed=x:1x2x2x1", "--fetch=y")


def test_a_binary_graph_that_nests_without_end():
    def field(number, payload):
        length = bytes([len(payload) & 0x7F | 0x80, len(payload) >> 7])
        return bytes([number << 3 | 2]) + length + payload

    # A node's `experimental_type`, whose `args` are types again.
    nested = functools.reduce(lambda inner, _: field(2, inner), range(5000), b"")
    Path("graph.pb").write_bytes(field(1, field(1, b"x") + field(2, b"NoOp") + field(7, nested)))
    assert "limit" in refused_compile(["graph.pb"])


def test_a_deep_chain_of_calls_is_fine():
    compile_model(calls(300, each=1), "--target_cpu=native", preexec_fn=cap)


def test_a_huge_constant_sum_is_compiled_and_not_folded_or_interpreted():
    entry = f"""x = {SIXTEEN_GB} iota(), iota_dimension=0  zero = f64[] constant(0)
        ROOT y = f64[] reduce(x, zero), dimensions={{0}}, to_apply=add"""
    model = write("model.hlo", f"HloModule m {ADD} ENTRY e {{ {entry} }}")
    compile_model(model, "--target_cpu=native", preexec_fn=cap)
    assert "interpreter's limit" in refusal("run", *model, "--interpret", preexec_fn=cap)


@pytest.mark.parametrize("flags", [[], ["--interpret"]])
def test_running_out_of_memory_is_an_error(flags):
    model = hlo("x = f32[500000000] iota(), iota_dimension=0")
    assert "out of memory" in refusal("run", *model, *flags, preexec_fn=cap)


@pytest.mark.parametrize(
    "lines",
    [
        ["x = f32[600000000] parameter(0)"],
        ["x = f32[] parameter(0)", "y = f32[600000000] broadcast(x), dimensions={}"],
        [
            "x = f32[30000,1] parameter(0)",
            "y = f32[30000,30000] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
            "z = f32[30000,30000] dot(y, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
            "w = f32[1,1] slice(z), slice={[0:1], [0:1]}",
        ],
    ],
    ids=["argument", "result", "scratch"],
)
def test_a_32_bit_target_refuses_what_it_cannot_address(lines):
    assert "address" in refused_compile(hlo(*lines), "--target_triple=wasm32-unknown-unknown")
