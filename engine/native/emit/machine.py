"""From LLVM's text to functions that can be called. The one file that uses llvmlite."""

import ctypes
import functools
from typing import Any, NamedTuple

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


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
        self._engine = llvm.create_mcjit_compiler(*_prepared(source, processor, effort=2))
        if long_kernels:
            module, machine = _prepared(long_kernels, processor, effort=0)
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(machine.emit_object(module)))
        self._engine.finalize_object()

    def function(self, name: str, returns: Any, *parameters: Any) -> Any:
        return ctypes.CFUNCTYPE(returns, *parameters)(self._engine.get_function_address(name))


def _prepared(source: str, processor: Processor, effort: int) -> tuple[Any, Any]:
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=processor.name, features=processor.features, opt=effort, jit=True
    )
    module = llvm.parse_assembly(source, llvm.create_context())
    module.verify()
    # The source is already vectorised and blocked. It only needs its variables in registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module, machine


# The source holds no weight, rate or constant, so it is the same whenever the graph's shape is.
compiled = functools.lru_cache(maxsize=64)(Code)
