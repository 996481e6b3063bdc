"""Writes models that multiply by a variable into a folder.

The SavedModels 2/ and 3/ have those factors. v1/ has a graph, and a V1 checkpoint with 4.
"""

import sys

import tensorflow as tf

scale = tf.Module()
scale.factor = tf.Variable(0.0)
scale.apply = tf.function(lambda x: x * scale.factor, input_signature=[tf.TensorSpec([])])
for factor in [2, 3]:
    scale.factor.assign(factor)
    tf.saved_model.save(scale, f"{sys.argv[1]}/{factor}", signatures=scale.apply)

v1 = tf.compat.v1
with tf.Graph().as_default() as graph, v1.Session() as session:
    tf.multiply(v1.placeholder(tf.float32, [], "x"), v1.Variable(4.0, use_resource=False), "y")
    saver = v1.train.Saver(write_version=1)
    session.run(v1.global_variables_initializer())
    tf.io.write_graph(graph, f"{sys.argv[1]}/v1", "scale.pb", as_text=False)
    saver.save(session, f"{sys.argv[1]}/v1/scale.ckpt")
