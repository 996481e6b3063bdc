"""The front end of speech models."""

import numpy as np

from arrays import f32, floats, s32
from cases import cases, op


@cases
def test_audio_spectrogram():
    for samples, channels, window, stride in (
        (700, 1, 480, 160),
        (50, 2, 16, 5),
        (40, 3, 5, 9),
        (2, 1, 2, 1),
        (7, 2, 8, 2),
    ):
        audio, squared = floats(samples, channels), channels == 2
        yield op.AudioSpectrogram(
            audio, window_size=window, stride=stride, magnitude_squared=squared
        )


@cases
def test_mfcc():
    yield op.Mfcc(floats(1, 3, 257, low=0, high=9), 16000)
    yield op.Mfcc(np.zeros((1, 1, 129), f32), 8000)
    yield op.Mfcc(floats(2, 0, 65), 8000)
    yield op.Mfcc(
        floats(2, 5, 65, low=0),
        np.array(22050, s32),
        lower_frequency_limit=300,
        upper_frequency_limit=9000,
        filterbank_channel_count=11,
        dct_coefficient_count=11,
    )
    yield op.Mfcc(floats(1, 1, 65), 8000, dct_coefficient_count=41).refused("dct_coefficient_count")
