"""Compile LLVM's assembly for this processor, and load the result."""

from __future__ import annotations

import ctypes
import functools
import hashlib
from typing import Any

from llvmlite import binding as llvm

from s2s.runtime.native.kernel_cache import cached


@functools.cache
def processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    triple, name, features = processor()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(name, features, opt=2, codemodel="jitdefault", jit=True)


def parsed(text: str, machine: Any) -> Any:
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = processor()[0], str(machine.target_data)
    return module


def object_code(text: str) -> bytes:
    module = parsed(text, machine := target_machine())
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.loop_unrolling = True, False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


def loaded(text: str, needs_interpreter: bool) -> Any:
    """The function `entry` of a module. The key is the text itself, so a hit is never stale."""
    key = hashlib.sha256(repr((text, processor(), llvm.llvm_version_info)).encode()).hexdigest()
    code = cached(key[:32], lambda: object_code(text))
    machine = target_machine()
    engine = llvm.create_mcjit_compiler(parsed("", machine), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    convention = ctypes.PYFUNCTYPE if needs_interpreter else ctypes.CFUNCTYPE
    form = convention(ctypes.c_int64)  # bytes and buffers go as pointers, and quicker undeclared
    entry: Any = form(engine.get_function_address("entry"))
    entry.engine = engine  # which owns the code
    return entry
