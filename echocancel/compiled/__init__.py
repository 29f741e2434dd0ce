"""How kernels are compiled, and the types that they work on. All use of Numba's and LLVM's internals is here.

docs/design.md lists each use with the measurement that justifies it.
"""
