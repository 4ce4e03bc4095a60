"""Compiles the model for this machine, and writes the object file to standard output."""

import sys

import numba
from llvmlite import binding

from target_sim.arm.model.hooks import EXPORTS
from target_sim.arm.native import PREFIX, target_machine, unicorn_symbols

unicorn_symbols()
module = binding.parse_assembly("")
for name, (function, signature) in EXPORTS.items():
    callback = numba.cfunc(signature, _nrt=False, error_model="numpy")(function.py_func)
    part = binding.parse_assembly(callback.inspect_llvm())
    part.get_function(callback.native_name).name = PREFIX + name
    module.link_in(part)
for value in (*module.functions, *module.global_variables):
    if not value.is_declaration and not value.name.startswith(PREFIX):
        value.linkage = "internal"

machine = target_machine()
tuning = binding.create_pipeline_tuning_options(speed_level=2)
# The model's loops are short: unrolling or vectorising them only adds set-up.
tuning.loop_vectorization = tuning.loop_unrolling = tuning.slp_vectorization = False
builder = binding.create_pass_builder(machine, tuning)
builder.getModulePassManager().run(module, builder)
sys.stdout.buffer.write(machine.emit_object(module))
