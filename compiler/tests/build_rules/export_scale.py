"""Writes the SavedModels 2/ and 3/ into a folder. They multiply by a variable of that value."""

import sys

import tensorflow as tf

scale = tf.Module()
scale.factor = tf.Variable(0.0)
scale.apply = tf.function(lambda x: x * scale.factor, input_signature=[tf.TensorSpec([])])
for factor in [2, 3]:
    scale.factor.assign(factor)
    tf.saved_model.save(scale, f"{sys.argv[1]}/{factor}", signatures=scale.apply)
