"""--batch_sizes, and several signatures in one object."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from authoring import program, write
from driving import DIGITS, GRAPH, STRICT, compile_model, firnc, refusal, run

NATIVE = "--target_cpu=native"


def weights(*dims):
    return np.random.default_rng(0).uniform(-0.1, 0.1, dims).astype(np.float32)


def graph(function, *dims):
    """A model from `x`, with an open first dimension, to `y`."""
    with tf.Graph().as_default() as made:
        x = tf.compat.v1.placeholder(tf.float32, [None, *dims], name="x")
        tf.identity(function(x), name="y")
    Path("graph.pb").write_bytes(made.as_graph_def().SerializeToString())
    return ["graph.pb", "--fetch=y"]


def rows(x):
    return tf.shape(x)[0]


def recurrent(x):
    steps, mixer = tf.transpose(x, [1, 0, 2]), weights(4, 4)
    states = tf.scan(lambda h, step: tf.tanh(h @ mixer + step), steps, tf.zeros([rows(x), 4]))
    return tf.transpose(states, [1, 0, 2])


def attention(x):
    scale = tf.math.rsqrt(tf.cast(tf.shape(x)[-1], tf.float32))
    keys = tf.reshape(tf.reshape(x, [-1, 4]) @ weights(4, 4), tf.shape(x))
    return tf.nn.softmax(tf.matmul(x, keys, transpose_b=True) * scale) @ x


def convolutional(x):
    image = tf.nn.atrous_conv2d(x[..., None], weights(2, 2, 1, 3), 2, "SAME")
    return tf.reduce_mean(tf.nn.max_pool2d(image, 2, 2, "SAME"), [1, 2])


def looks_up(x):
    best = tf.math.top_k(x, 2).indices
    return tf.concat([tf.gather(weights(4, 5), best)[:, :, 0], tf.sort(x), x[:, :, ::-1]], 2)


def picks_its_own(x):
    return tf.gather(x, tf.argsort(x[:, :, 0]), batch_dims=1)


def with_token(x):
    return tf.concat([tf.tile(weights(1, 1, 4), [rows(x), 1, 1]), tf.cumsum(x, 1)], 1)


@pytest.mark.parametrize(
    "function", [recurrent, attention, convolutional, looks_up, picks_its_own, with_token]
)
def test_rows_that_are_apart_are_accepted(function):
    # The sizes are also those of other dimensions, which must not be taken for the batch.
    compile_model(graph(function, 3, 4), "--batch_sizes=1,3,4", NATIVE)
    assert "RunBatch" in Path("model.h").read_text()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x - tf.reduce_mean(x, 0, name="centre"), "node `centre` mixes the rows"),
        (lambda x: tf.matmul(x, x, transpose_b=True, name="gram"), "node `gram` mixes the rows"),
        (lambda x: tf.cumsum(x, name="total"), "node `total` mixes the rows"),
        (lambda x: tf.reverse(x, [0], name="flip"), "node `flip` mixes the rows"),
        (lambda x: x + tf.gather(x, 0, name="first"), "node `first"),
        (lambda x: tf.gather(x, tf.argmax(x, 1), name="other"), "node `other` mixes the rows"),
        (lambda x: tf.reshape(tf.transpose(x), [-1, 4], name="cut"), "is not the batch"),
        (lambda x: tf.divide(x, tf.cast(rows(x), tf.float32), name="mean"), "number of rows"),
        (lambda x: x * tf.cast(tf.range(rows(x)), tf.float32)[:, None], "by their position"),
        (lambda x: tf.transpose(x), "the first dimension of result 0 is not the batch"),
        (lambda x: x + tf.random.uniform(tf.shape(x)), "it draws random numbers"),
    ],
)
def test_rows_that_are_not_apart_are_refused(function, cause):
    said = refusal("compile", *graph(function, 4), "--batch_sizes=1,4", "--cpp_class=Model")
    assert cause in said and "--fixed_batches_only" in said


def test_a_model_that_mixes_rows_still_has_its_fixed_sizes():
    model = graph(lambda x: x - tf.reduce_mean(x, 0))
    compile_model(model, "--batch_sizes=1,2", "--fixed_batches_only", "--entry_point=centre")
    assert "RunBatch" not in Path("model.h").read_text()
    said = program("""
        #include "model.h"
        int main() {
          alignas(64) char scratch[centre_SCRATCH_BYTES + 1];
          float x[] = {1, 5}, y[2];
          const void *in[] = {x};
          void *out[] = {y};
          centre_batch2(in, out, scratch, nullptr);
          std::printf("%g %g", y[0], y[1]);
        }""")
    assert said == "-2 2"


@pytest.mark.parametrize("sizes", ["1,4,32", "8,3"])
def test_any_count_gives_what_single_rows_give(sizes):
    compile_model(DIGITS, name="single", cpp_class="Single")
    compile_model([GRAPH], f"--batch_sizes={sizes}")
    run("gcc", "-std=c99", *STRICT, "-fsyntax-only", write("c.c", '#include "model.h"\n'))
    source = """
        #include <cmath>
        #include "model.h"
        #include "single.h"
        int main() {
          Model model;
          Single single;
          float worst = 0;
          for (size_t count = 0; count < 70; ++count) {
            std::vector<float> x(15 * count), y(10 * count, NAN);
            for (size_t i = 0; i < x.size(); ++i) x[i] = std::sin(i + count);
            if (!model.RunBatch(count, x.data(), y.data())) return 1;
            for (size_t i = 0; i < y.size(); ++i) {
              single.set_arg0_data(&x[i / 10 * 15]);
              single.Run();
              const float error = std::abs(y[i] - single.result0(0, i % 10));
              if (std::isnan(error)) return 1;
              worst = std::max(worst, error);
            }
          }
          std::printf("%g", worst);
        }"""
    assert float(program(source, "single.o", "-fsanitize=address")) < 1e-5


def dense(x):
    return tf.tanh(x @ weights(512, 1000)) @ weights(1000, 10)


def convolutions(x):
    for features in [64, 96, 128]:
        x = tf.nn.relu(tf.nn.conv2d(x, weights(3, 3, x.shape[-1], features), 1, "SAME"))
        x = tf.nn.max_pool2d(x, 2, 2, "SAME")
    return x


def gates(x):
    return tf.tanh(x @ weights(128, 96)) * tf.sigmoid(x @ -weights(128, 96))


def narrow(x):
    for features in [4, 10, 84, 10, 6, 101, 3, 96, 1]:
        x = tf.tanh(x @ weights(x.shape[-1], features))
    return x


@pytest.mark.parametrize(
    ("function", "dims"),
    [(dense, [512]), (convolutions, [14, 14, 64]), (gates, [128]), (narrow, [288])],
)
def test_the_weights_are_stored_once(function, dims):
    def weight_bytes(*flags):
        compile_model(graph(function, *dims), *flags)
        symbols = run("nm", "--print-size", "model.o").splitlines()
        return next(int(line.split()[1], 16) for line in symbols if line.endswith("..weights"))

    shared = weight_bytes("--batch_sizes=1,4,32")
    assert shared == weight_bytes("--batch_sizes=1,32", "--target_cpu=znver5")
    assert shared < 1.05 * weight_bytes("--batch_sizes=1", NATIVE)


def test_signatures_share_an_object_and_its_weights():
    module = tf.Module()
    module.table = tf.Variable(weights(256, 512))
    spec = [tf.TensorSpec([None, 256])]
    signatures = {
        "embed": tf.function(lambda x: {"y": x @ module.table}, input_signature=spec),
        "top-score": tf.function(
            lambda x: {"y": tf.reduce_max(x @ module.table, 1)}, input_signature=spec
        ),
    }
    tf.saved_model.save(module, "saved", signatures)
    flags = ["--signature_def_key=embed,top-score", "--batch_sizes=1,4"]
    compile_model(["saved"], *flags, NATIVE, "--xla_dump_to=dump", "--out_rust=model.rs")
    assert Path("model.o").stat().st_size < 1.2 * weights(256, 512).nbytes
    assert len(list(Path("dump").glob("*lowered.loops"))) == 4
    said = program("""
        #include "model.h"
        int main() {
          Model embed;
          embed.arg_feed_x(0, 7) = 1;
          std::vector<float> x(5 * 256), best(5);
          x[4 * 256 + 7] = 1;
          if (!embed.Run() || !Model_top_score().RunBatch(5, x.data(), best.data())) return 1;
          std::printf("%.9g %.9g", embed.result_fetch_y(0, 3), best[4]);
        }""")
    row = weights(256, 512)[7]
    assert list(map(np.float32, said.split())) == [row[3], row.max()]
    assert "f32[1,512]" in firnc("run", "model.o")

    source = """
        include!("model.rs");
        fn main() {
            let (mut embed, mut best) = (Model::new(), signature_top_score::Model::new());
            (embed.arg_feed_x[0][7], best.arg_feed_x[0][7]) = (1.0, 1.0);
            embed.run().unwrap();
            best.run().unwrap();
            print!("{} {}", embed.result_fetch_y[0][3], best.result_fetch_y[0]);
        }"""
    run("rustc", "--edition=2024", "-Dwarnings", "-Clink-arg=model.o", write("main.rs", source))
    assert list(map(np.float32, run("./main").split())) == [row[3], row.max()]


def test_misuse():
    flags = ["compile", "--cpp_class=Model"]
    assert "first dimension is open" in refusal(*flags, *DIGITS, "--batch_sizes=1,4")
    assert "a size twice" in refusal(*flags, GRAPH, "--batch_sizes=4,4")
    assert "--batch_sizes" in refusal(*flags, GRAPH, "--batch_sizes=0")
    assert "f32[4,10]" in firnc("run", GRAPH, "--batch_sizes=4,1")
