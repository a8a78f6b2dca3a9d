"""The only Numba code.

`compiler` declares kernels, and `backend` compiles and caches them. `generator` is the one source
of random bits, and `vectors` helps to write the loops that Numba does not vectorise by itself. No
kernel uses `fastmath` or BLAS, so a row's result is the same in any batch, with or without AVX-512.
"""
