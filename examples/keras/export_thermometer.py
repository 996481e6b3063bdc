"""Fits a Keras model that turns Celsius into Fahrenheit, and exports it as a SavedModel."""

import keras
import numpy as np

celsius = np.linspace(-2, 2, 64, dtype=np.float32).reshape(-1, 1)
model = keras.Sequential([keras.Input([1], name="celsius"), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(0.2), "mse")
model.fit(celsius, 1.8 * celsius + 32, epochs=30, verbose=0)
model.export("thermometer", verbose=False)
