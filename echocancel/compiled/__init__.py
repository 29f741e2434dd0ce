"""All use of Numba's and LLVM's internals: how kernels are compiled, and the types that they work on."""
