"""SavedModels and checkpoints, as TensorFlow and Keras write them."""

import shutil
import subprocess

import keras
import numpy as np
import pytest
import tensorflow as tf

from arrays import floats

v1 = tf.compat.v1


@pytest.fixture
def firnc(oracle, tmp_path):
    def command(*words, status=0):
        words = [oracle.firnc, *map(str, words)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return command


@pytest.fixture
def check(firnc, oracle, tmp_path):
    def compare(model, arguments, expected):
        for number, argument in enumerate(arguments):
            np.save(tmp_path / f"arg{number}.npy", argument)
        feeds = [f"--arg=arg{number}.npy" for number in range(len(arguments))]
        firnc("run", *model, *feeds, "--out_dir=.", *oracle.flags)
        for number, result in enumerate(expected):
            np.testing.assert_allclose(
                np.load(tmp_path / f"result{number}.npy"), result, 1e-4, 1e-5
            )

    return compare


class Counter(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(floats(3, 2), name="dense/kernel")
        self.total = tf.Variable(floats(2), name="total")
        self.label = tf.Variable("a string is saved too")

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")], autograph=False)
    def predict(self, x):
        return {"scores": x @ self.weights + self.total, "a/size": tf.size(x)}

    @tf.function(input_signature=[tf.TensorSpec([2], name="step")], autograph=False)
    def advance(self, step):
        return self.total.assign_add(step) * 2


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    module, folder = Counter(), tmp_path_factory.mktemp("counter")
    signatures = {"serving_default": module.predict, "advance": module.advance}
    tf.saved_model.save(module, folder, signatures)
    return module, folder


def test_tf2(counter, check, firnc):
    module, folder = counter
    x = floats(4, 3)
    expected = module.predict(x)
    check([folder, "--feed=x:4x3"], [x], [expected["a/size"], expected["scores"]])
    check([folder, "--feed=x:4x3", "--fetch=scores"], [x], [expected["scores"]])
    assert "`--feed=x:1x3`" in firnc("run", folder, status=1)
    assert "`advance`, `serving_default`" in firnc("run", folder, "--signature_def_key=a", status=1)
    assert "it has `serve`" in firnc("run", folder, "--tag_set=train", status=1)
    report = firnc("inspect", folder)
    assert all(part in report for part in ("x  f32[?,3]", "advance", "MatMul", "unsupported: none"))


def test_variables_to_feed(counter, check, firnc, tmp_path):
    _, folder = counter
    step, total = floats(2), floats(2)
    advance = [folder, "--signature_def_key=advance"]
    assert "--variables_to_feed" in firnc("run", *advance, status=1)
    check(
        [*advance, "--variables_to_feed=total"], [step, total], [2 * (total + step), total + step]
    )

    flags = ["--feed=x:1x3", "--variables_to_feed=all", "--cpp_class=C", "--output_prefix=model"]
    firnc("compile", f"--dir={folder}", *flags)
    header = (tmp_path / "model.h").read_text()
    for name in ("arg_feed_x", "result_fetch_a_size", "var_param_dense_kernel", "var_param_total"):
        assert f"{name}_data" in header


@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
def test_damaged_checkpoint(counter, firnc, tmp_path, part):
    folder = shutil.copytree(counter[1], tmp_path / "model")
    path = folder / "variables" / f"variables.{part}"
    whole = path.read_bytes()
    for damaged, cause in (
        (whole[:9], "cut off"),
        (bytes([whole[0] ^ 1]) + whole[1:], "damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ):
        path.write_bytes(damaged)
        message = firnc("run", folder, "--feed=x:1x3", status=1)
        assert path.name in message
        assert cause in message


def test_keras(check, tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input([9, 3]),
            layers.Conv1D(4, 3, activation="gelu"),
            layers.BatchNormalization(),
            layers.Dropout(0.5),
            layers.Bidirectional(layers.LSTM(3)),
            layers.Dense(2, activation="softmax"),
        ]
    )
    model.export(tmp_path / "model", verbose=False)
    [name] = (
        tf.saved_model.load(tmp_path / "model").signatures["serve"].structured_input_signature[1]
    )
    x = floats(2, 9, 3)
    check(["model", f"--feed={name}:2x9x3"], [x], [model(x)])


@pytest.mark.parametrize("resource", [False, True])
def test_tf1(check, firnc, tmp_path, resource):
    """With a partitioned variable, and one that is saved under another name than its own."""
    argument = floats(2, 200)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [2, 200], name="x")
        parts = v1.fixed_size_partitioner(3)
        w = v1.get_variable("w", [200, 3], partitioner=parts, use_resource=resource)
        b = v1.get_variable("b", initializer=floats(3), use_resource=resource)
        y = tf.identity(x @ w + b, name="y")
        saver = v1.train.Saver({"w": w, "bias": b})
        session.run(v1.global_variables_initializer())
        expected = session.run(y, {x: argument})

        signatures = {"only": v1.saved_model.predict_signature_def({"in": x}, {"out": y})}
        for folder, as_text in (("binary", False), ("text", True)):
            builder = v1.saved_model.Builder(str(tmp_path / folder))
            builder.add_meta_graph_and_variables(session, ["b", "a"], signatures, saver=saver)
            builder.save(as_text)
        saver.save(session, str(tmp_path / "loose/model.ckpt"), write_meta_graph=False)
        early = v1.train.Saver({"w": w, "bias": b}, write_version=1)
        early.save(session, str(tmp_path / "early.ckpt"), write_meta_graph=False)
        tf.io.write_graph(graph, str(tmp_path / "loose"), "graph.pbtxt")

    check(["binary"], [argument], [expected])
    check(["text", "--tag_set=a,b"], [argument], [expected])
    check(["loose/graph.pbtxt", "--fetch=y"], [argument], [expected])
    shutil.move(tmp_path / "loose/graph.pbtxt", tmp_path)
    check(
        ["graph.pbtxt", "--fetch=y", "--checkpoint_path=loose/model.ckpt"], [argument], [expected]
    )
    check(["graph.pbtxt", "--fetch=y", "--checkpoint_path=early.ckpt"], [argument], [expected])
    check(["graph.pbtxt", "--fetch=y"], [argument], [expected])
    (tmp_path / "checkpoint").unlink()
    assert "has no value" in firnc("run", "graph.pbtxt", "--fetch=y", status=1)


def test_v1_checkpoint_in_shards(check, firnc, tmp_path):
    values = [floats(3), floats(3)]
    with tf.Graph().as_default() as graph:
        with tf.device("/cpu:0"):
            a = v1.Variable(values[0], name="a")
        with tf.device("/cpu:1"):
            b = v1.Variable(values[1], name="b")
        tf.add(a * v1.placeholder(tf.float32, [3], name="x"), b, name="y")
        tf.io.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
        with v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(v1.global_variables_initializer())
            saver = v1.train.Saver(sharded=True, write_version=1)
            saver.save(session, str(tmp_path / "early"), write_meta_graph=False)
    model = ["graph.pb", "--fetch=y"]
    for name in ("early-?????-of-00002", "early-00001-of-00002"):
        check([*model, f"--checkpoint_path={name}"], values[:1], [values[0] ** 2 + values[1]])
    (tmp_path / "early-00000-of-00002").unlink()
    assert "early-00000-of-00002" in firnc("run", *model, f"--checkpoint_path={name}", status=1)


def test_checkpoint_without_a_saver_in_the_graph(check, tmp_path):
    value = floats(3)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        w = tf.raw_ops.Variable(shape=[3], dtype=tf.float32, name="w")
        tf.multiply(w, v1.placeholder(tf.float32, [3], name="x"), name="y")
        tf.io.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
        names = {"tensor_names": ["w"], "shape_and_slices": [""]}
        session.run(tf.raw_ops.SaveV2(prefix=str(tmp_path / "saved"), tensors=[value], **names))
    check(["graph.pb"], [value], [value * value])


def test_hlo_text_as_tensorflow_prints_it(check, tmp_path):
    @tf.function(jit_compile=True, autograph=False)
    def model(x, w):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y, mean, variance = v1.nn.fused_batch_norm(x, w, -w)
            loss = tf.sin(y)
        z = v1.nn.fused_batch_norm(x, w, w, mean, variance, is_training=False)[0]
        return tape.gradient(loss, x), tf.sort(tf.ensure_shape(z, [2, 3, 4, None]))

    arguments = [floats(2, 3, 4, 5), floats(5)]
    (tmp_path / "model.txt").write_text(model.experimental_get_compiler_ir(*arguments)("hlo"))
    check(["model.txt"], arguments, model(*arguments))
