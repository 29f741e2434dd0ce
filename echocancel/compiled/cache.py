"""Numba's cache, made safe to rely on: it is never a cause of failure, and can serve another processor."""

import logging
import platform
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, InTreeCacheLocator
from numba.core.runtime import rtsys

NOT_KEPT = "the compiled engine cannot be kept for the next start"
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
X86_V3_FEATURES = "avx2", "fma", "bmi", "bmi2", "f16c", "lzcnt", "movbe"  # which processors have had since about 2015


def family_cpu() -> str:
    """LLVM's name for what this processor has in common with the others of its family."""
    if not IS_X86:
        return "generic"
    features = binding.get_host_cpu_features()
    return "x86-64-v3" if all(features.get(name) for name in X86_V3_FEATURES) else "x86-64"


class _BesidePackage(InTreeCacheLocator):  # type: ignore[misc]
    """Even if it is read-only, as it is for a container's user when another has built the image."""

    def ensure_cache_path(self) -> None:
        pass


class _Places(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*CompileResultCacheImpl._locator_classes, _BesidePackage)


class ProgramCache(FunctionCache):  # type: ignore[misc]
    """The function's name is `entry point.sources.types`, where the last two are digests."""

    _impl_class, _is_damaged = _Places, False

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that saved code needs of `context.refresh`, which takes a third of a second
        own = context.codegen()
        family = SimpleNamespace(magic_tuple=lambda: (own.magic_tuple()[0], family_cpu(), ""))
        beside = _BesidePackage(self._py_func, self._py_func.__code__.co_filename)
        prepared = IndexDataCacheFile(beside.get_cache_path(), self._impl.filename_base, beside.get_source_stamp())
        try:
            for codegen, files in product((own, family), (self._cache_file, prepared)):
                if saved := files.load(self._index_key(signature, codegen)):
                    return self._impl.rebuild(context, saved)
        except Exception as error:  # a damaged pickle can raise anything
            logging.getLogger("echocancel").debug("the compiled engine cannot be read: %r", error)
            self._is_damaged = True
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            if self._is_damaged:
                self.flush()
            super().save_overload(signature, compiled)
            self._remove_other_versions()
        except OSError as error:
            logging.getLogger("echocancel").warning("%s: %s", NOT_KEPT, error)

    def _remove_other_versions(self) -> None:
        entry_point, sources, _ = self._py_func.__qualname__.rsplit(".", 2)
        for file in Path(self.cache_path).glob(f"*.{entry_point}.*.nb[ic]"):
            if f".{sources}." not in file.name:
                file.unlink(missing_ok=True)
