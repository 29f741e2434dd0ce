"""Compile an entry point and all its kernels as one program.

By itself, Numba optimises each kernel together with all that it calls, and makes machine code of it that never runs.
So a kernel that lies six calls deep is compiled six times. Here kernels are only translated, and LLVM works once.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

# The passes that kernels need. The rest serve array expressions, closures, reference counts and the like.
_KERNEL_PASSES = {
    "translate_bytecode",
    "fixup_args",
    "ir_processing",
    "rewrite_semantic_constants",
    "generic_rewrites",
    "reconstruct_ssa",
    "nopython_type_inference",
    "strip_phis",
    "annotate_types",
    "native_lowering",
    "nopython_backend",
}


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Holds one kernel's IR. Nothing calls a kernel from Python, so it needs no address and no environment."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, _: str) -> int:
        self._ensure_finalized()
        return 0

    def _get_module_for_linking(self) -> Any:
        """For a caller that is no kernel: this one with all that it calls, each once."""
        module, libraries = self._final_module.clone(), list(dict.fromkeys(self._linking_libraries))
        for library in libraries:  # which grows
            if isinstance(library, _KernelLibrary):
                module.link_in(library._final_module, preserve=True)
                libraries += [called for called in dict.fromkeys(library._linking_libraries) if called not in libraries]
        for library in libraries:
            if not isinstance(library, _KernelLibrary):  # Numba's own
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration:
                function.linkage = "linkonce_odr"
        return module


class _ProgramLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Numba passes a state as hundreds of words. Once kernels are private, LLVM drops those that they do not use."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "private"  # "internal" leaves a symbol, which later compilations would call
        passes, builder = self._codegen._module_pass_manager()  # without the first round, which prunes reference counts
        passes.run(self._final_module, builder)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _KernelLibrary(target.codegen(), "kernel"), *others)

    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.passes = [step for step in passes.passes if step[0].name() in _KERNEL_PASSES]
        return [passes]


class ProgramCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        library = _ProgramLibrary(target.codegen(), "entry point")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)
