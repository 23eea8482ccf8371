import numpy as np
from table import case, floats, wrong


def fourier(transform):
    def oracle(x):
        spectrum = transform(x[..., 0] + 1j * x[..., 1])
        return np.stack([spectrum.real, spectrum.imag], -1)

    return oracle


for shape in ((1, 2), (3, 16, 2), (2, 7, 2), (3, 60, 2), (100, 2), (0, 3, 2)):
    case("signal.fft", [floats(*shape)], fourier(np.fft.fft))
    case("signal.fft", [floats(*shape)], fourier(np.fft.ifft), inverse=True)
wrong("signal.fft", [floats(4, 3)], "shape-mismatch", "imaginary")
