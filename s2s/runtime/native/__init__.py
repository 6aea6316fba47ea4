"""What turns a kernel into machine code, and calls it. It needs llvmlite, which Numba brings.

A kernel is C in Python's syntax: numbers, pointers, loops and branches. `translator` writes it as
LLVM's assembly, and `machine_code` compiles that. `s2s dump` copies the parts that it uses.
"""
