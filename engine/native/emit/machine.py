"""From LLVM's text to functions that can be called. The one file that uses llvmlite."""

import ctypes
import functools
import re
import weakref
from typing import Any, NamedTuple

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# llvmlite 0.44, which numba 0.61 needs and so Colab has, comes with LLVM 15.
_IS_OLD = llvm.llvm_version_info < (16,)


class Processor(NamedTuple):
    name: str
    features: str
    lanes: int  # floats in a vector
    tallies: int  # how many running sums of that width its registers hold, with room to work


@functools.cache
def host() -> Processor:
    features = llvm.get_host_cpu_features()
    lanes, tallies = (8, 24) if features.get("avx512f") else (4, 12)
    return Processor(llvm.get_host_cpu_name(), features.flatten(), lanes, tallies)


class Code:
    """The functions live for as long as this object does."""

    def __init__(self, source: str, long_kernels: str, processor: Processor) -> None:
        # LLVM crashes if a context is freed before what was made in it, and Python's collector
        # frees things in any order. So the collector is not left to decide.
        made = [_new_context()]
        weakref.finalize(self, _free_newest_first, made).atexit = False
        self._engine = llvm.create_mcjit_compiler(*_prepared(source, processor, 2, made))
        made.append(self._engine)
        if long_kernels:
            module, machine = _prepared(long_kernels, processor, 0, made)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(machine.emit_object(module)))
        self._engine.finalize_object()

    def function(self, name: str, returns: Any, *parameters: Any) -> Any:
        return ctypes.CFUNCTYPE(returns, *parameters)(self._engine.get_function_address(name))


def _new_context() -> Any:
    if _IS_OLD:  # whose create_context() does not allow the type `ptr`
        return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    return llvm.create_context()


def _free_newest_first(made: list[Any]) -> None:
    while made:
        made.pop().close()


def _prepared(source: str, processor: Processor, effort: int, made: list[Any]) -> tuple[Any, Any]:
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=processor.name, features=processor.features, opt=effort, jit=True
    )
    module = llvm.parse_assembly(_without_splats(source) if _IS_OLD else source, made[0])
    made.append(module)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    builder = llvm.create_pass_builder(machine, options)
    if "alwaysinline" in source:
        builder.getModulePassManager().run(module, builder)
    elif _IS_OLD:
        passes = llvm.create_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module)
    else:  # the source is already vectorised and blocked, and only needs its variables in registers
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, builder)
    return module, machine


def _without_splats(source: str) -> str:
    """Write `splat (double 1.0)` out lane by lane. The last type before it gives the width."""
    width = 0

    def written_out(match: re.Match[str]) -> str:
        nonlocal width
        width = int(match[1] or width)
        return match[0] if match[1] else f"<{', '.join([match[2]] * width)}>"

    return re.sub(r"<(\d+) x |splat \((.*?)\)", written_out, source)


# The source holds no weight, rate or constant, so it is the same whenever the graph's shape is.
compiled = functools.lru_cache(maxsize=64)(Code)
