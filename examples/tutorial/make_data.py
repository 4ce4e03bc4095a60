"""Writes the FFT's inputs: two tones in noise, in bit-reversed order, and the twiddle factors."""

import numpy as np

import target_sim as ts

t = np.arange(1024)
z = 0.4 * np.exp(0.3j * t) + 0.2 * np.exp(1.1j * t) + np.random.default_rng(0).uniform(-0.2, 0.2, t.size)
z = z[[int(f"{index:010b}"[::-1], 2) for index in t]]
w = np.exp(-2j * np.pi * t[:512] / 1024)
for name, values, format in (("z", z, "Q1.15"), ("w", w, "Q2.14")):
    np.save(f"{name}.npy", values.astype(np.complex64).view(np.float32))
    np.save(f"{name}_raw.npy", ts.fixed.quantize(values.view(float), format))
