"""Compile kernels in memory. That takes a fraction of a second, so there is no cache on disk to go stale."""

import ctypes
import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir

from bayes_dl.arrays import Array

# LLVM's context must not be used by two threads at once.
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Kernel:
    """Machine code, and the engine that owns it. `digest` identifies the code that was compiled."""

    digest: str
    address: int
    function: Any
    owner: Any

    def __call__(self, *arguments: "Array | Kernel | int") -> None:
        """Run it, on contiguous arrays of its precision. Other threads run meanwhile."""
        self.function(*map(_as_integer, arguments))

    def bound(self, *arguments: "Array | Kernel | int") -> Callable[[], None]:
        """Prepare a call that is made very often. The caller keeps the kernel and the arrays alive."""
        return partial(self.function, *map(_as_integer, arguments))


def _as_integer(argument: Array | Kernel | int) -> int:
    """Return a number as it is, and the address of anything else."""
    if isinstance(argument, int):
        return argument
    if isinstance(argument, Kernel):
        return argument.address
    if argument.flags.writeable and argument.size:
        # NumPy's own way takes four times as long, which shows in a small kernel.
        return ctypes.addressof(ctypes.c_char.from_buffer(argument))
    return int(argument.ctypes.data)


def argument_table(*arguments: Array | Kernel | int) -> Array:
    """Return many arguments as one, which a kernel can hand on to another. The caller keeps them alive."""
    return np.array([_as_integer(argument) for argument in arguments], dtype=np.uint64)


def target_machine(cpu: str | None = None) -> Any:
    """Describe this processor, or a named one such as 'haswell' (AVX2)."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = "" if cpu else binding.get_host_cpu_features().flatten()
    return binding.Target.from_default_triple().create_target_machine(
        cpu=cpu or binding.get_host_cpu_name(), features=features, opt=2, jit=True
    )


def optimised(module: ir.Module | str, machine: Any) -> Any:
    parsed = binding.parse_assembly(str(module))
    parsed.triple = machine.triple
    parsed.data_layout = str(machine.target_data)
    # The code is straight vector code already. LLVM's usual pipeline takes five times as long as these two
    # passes, which put variables in registers and turn truth values into masks, and gains nothing more.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.run(parsed, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return parsed


def compile_module(module: ir.Module, cpu: str | None = None) -> Kernel:
    """Compile a module whose function is called `kernel`."""
    text = str(module)
    with _LOCK:
        machine = target_machine(cpu)
        engine = binding.create_mcjit_compiler(optimised(text, machine), machine)
        engine.finalize_object()
        address = engine.get_function_address("kernel")
    kinds = [
        ctypes.c_int64 if isinstance(argument.type, ir.IntType) else ctypes.c_void_p
        for argument in module.globals["kernel"].args
    ]
    function = ctypes.CFUNCTYPE(None, *kinds)(address)
    return Kernel(hashlib.sha256(text.encode()).hexdigest()[:32], address, function, engine)
