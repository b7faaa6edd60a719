"""Compile ext/ once for each instruction set, and bundle the workflow into the wheel.

OILKERNEL_BUILD shortens the build: `native` compiles only for the host CPU, and `none` compiles nothing.
"""

import os
import platform
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

PACKAGE = "oilkernel._ext"
BUILD_MODE = os.environ.get("OILKERNEL_BUILD")
SIMD_MODULES = [
    "black",
    "calibration",
    "density",
    "exercise",
    "physical",
    "pricing",
    "quantile",
    "smoother",
    "spline",
    "spline_fit",
    "volatility",
]
PORTABLE_MODULES = ["arbitrage", "cpu", "recursions", "shape"]
# Bundled into the wheel, so that a replication archive created by an installed package can be rebuilt.
BUILD_FILES = ["Makefile", "setup.py", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"]
BUILD_FILES += ["requirements.lock", "requirements-dev.lock"]

# The two -fno flags let loops with square roots and conditionals vectorise. Neither reorders arithmetic.
COMPILE_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-DCYTHON_CCOMPLEX=0", "-w"]
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine().lower() in {"x86_64", "amd64"}:
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mpopcnt"]
    INSTRUCTION_SETS["avx512"] = [*INSTRUCTION_SETS["avx2"], "-mavx512f", "-mavx512dq", "-mavx512vl"]

DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True, "auto_pickle": False}
LINK_FLAGS: list[str] = []
if os.environ.get("OILKERNEL_SANITIZE"):
    DIRECTIVES |= {"boundscheck": True, "show_performance_hints": False}
    LINK_FLAGS = ["-fsanitize=address"]
    COMPILE_FLAGS += ["-O1", "-g", *LINK_FLAGS]


def select_instruction_sets() -> dict[str, list[str]]:
    """Return the compiler flags of each instruction set to build: all, or the widest in /proc/cpuinfo if `native`."""
    cpuinfo = Path("/proc/cpuinfo")
    if BUILD_MODE != "native" or not cpuinfo.exists():
        return INSTRUCTION_SETS
    supported_flags = {f"-m{feature}" for feature in cpuinfo.read_text().split()}
    widest = [name for name, flags in INSTRUCTION_SETS.items() if supported_flags.issuperset(flags)][-1]
    return {widest: INSTRUCTION_SETS[widest]}


def create_extensions() -> list[Extension]:
    """Translate each .pyx file to C, and return its extensions: one per instruction set for SIMD_MODULES."""
    views = f"{PACKAGE}._views"  # Cython's memoryview code, compiled once rather than into every module
    sources = [Extension(f"{PACKAGE}.{name}", [f"ext/{name}.pyx"]) for name in SIMD_MODULES + PORTABLE_MODULES]
    cythonized = cythonize(
        [*sources, Extension(views, ["build/_views.c"])],
        build_dir="build",
        include_path=["ext"],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=views,
    )
    extensions = []
    for module in cythonized:
        name = module.name.rpartition(".")[2]
        if name in SIMD_MODULES:
            targets = {f"{PACKAGE}.{set_name}.{name}": flags for set_name, flags in select_instruction_sets().items()}
        else:
            targets = {module.name: ["-O2"]}
        extensions += [
            Extension(
                path,
                module.sources,
                depends=["setup.py"],
                extra_compile_args=COMPILE_FLAGS + flags,
                extra_link_args=LINK_FLAGS,
            )
            for path, flags in targets.items()
        ]
    return extensions


class BuildExtensions(build_ext):
    """A parallel build_ext that compiles one C source with several sets of flags."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.process_cpu_count()

    def build_extension(self, ext: Extension) -> None:
        # Object files are named after their source, so each build of a source needs its own copy.
        source_copy = Path(self.build_temp, f"{ext.name}.c")
        source_copy.parent.mkdir(parents=True, exist_ok=True)
        ext.sources = [str(shutil.copy2(ext.sources[0], source_copy))]
        super().build_extension(ext)

    def copy_extensions_to_source(self) -> None:
        for directory in select_instruction_sets():
            Path(*PACKAGE.split("."), directory).mkdir(exist_ok=True)
        super().copy_extensions_to_source()


class BuildWithWorkflow(build_py):
    """A build_py that copies the workflow and build files into oilkernel/_bundle."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            bundle = Path(self.build_lib, "oilkernel", "_bundle")
            for directory in ("paper", "profiles", "rules", "ext"):
                shutil.copytree(directory, bundle / directory, dirs_exist_ok=True)
            for name in ["Snakefile", *BUILD_FILES]:
                shutil.copy(name, bundle)


Path("build").mkdir(exist_ok=True)
setup(
    ext_modules=[] if BUILD_MODE == "none" else create_extensions(),
    cmdclass={"build_ext": BuildExtensions, "build_py": BuildWithWorkflow},
)
