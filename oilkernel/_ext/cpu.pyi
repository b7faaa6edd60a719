"""Detection of the SIMD instruction sets that the CPU and operating system support."""

def get_instruction_sets() -> list[str]:
    """Return the names of the supported instruction sets, fastest first."""
