"""Digests of the code that a function can run, found by following import statements without executing them."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

from oilkernel.core.paths import PACKAGE_DIRECTORY, PROJECT_ROOT
from oilkernel.runs.files import hash_file
from oilkernel.runs.manifest import COMPILED_SUFFIX, Digests
from oilkernel.workflow.steps.registry import Step


@dataclass(frozen=True)
class CodeClosure:
    """The project files and the libraries that some code depends on."""

    files: Digests
    libraries: dict[str, str]
    """Versions by distribution name."""


def hash_step_closure(step: Step, instruction_set: str) -> CodeClosure:
    """Return the closure of a step: its function's file, the imports that its body refers to, and its assets."""
    files = {_get_relative_name(path): hash_file(path) for path in step.assets}
    modules = [*step.modules, "oilkernel.runs.storage"]
    for function in step.callees or [step.function]:
        files |= _parse_module(function.__module__).files
        modules += _find_used_imports(function.__module__, function.__name__)
    closure = hash_import_closure(modules, instruction_set)
    return CodeClosure(dict(sorted((files | closure.files).items())), closure.libraries)


def hash_import_closure(modules: Iterable[str], instruction_set: str) -> CodeClosure:
    """Return the closure of `modules` under import, with the binaries that `instruction_set` loads."""
    files: Digests = {}
    libraries: dict[str, str] = {}
    pending, visited = list(modules), set()
    while pending:
        name = pending.pop()
        if name in visited:
            continue
        visited.add(name)
        match name.split("."):
            case ["oilkernel", "_ext", extension]:
                files |= _hash_extension(extension, instruction_set)
            case ["oilkernel"]:
                pass  # its lazy exports would reach every module, and no module of the package uses them
            case ["oilkernel", *_]:
                files |= _parse_module(name).files
                pending += [module for _, module in _parse_module(name).imports]
            case [package, *_] if package not in sys.stdlib_module_names:
                libraries |= _get_library_versions(package)
    return CodeClosure(dict(sorted(files.items())), dict(sorted(libraries.items())))


@dataclass(frozen=True)
class _Module:
    files: Digests
    imports: list[tuple[str, str]]
    """Each bound name, with each module that its import may refer to."""
    source: str


@cache
def _parse_module(name: str) -> _Module:
    location = PACKAGE_DIRECTORY.joinpath(*name.split(".")[1:])
    is_package = location.is_dir()
    path = location / "__init__.py" if is_package else location.with_suffix(".py")
    if not path.is_file():  # `name` is an attribute of a module
        return _Module({}, [], "")
    package, source = name if is_package else name.rpartition(".")[0], path.read_text()
    imports = [*_parse_import(statement, package) for statement in _find_import_statements(source)]
    if any(module == "pkgutil" for _, module in imports):  # a registry that discovers the modules of its package
        imports += [("", _get_module_name(member)) for member in path.parent.rglob("*.py")]
    return _Module({_get_relative_name(path): hash_file(path)}, imports, source)


def _get_relative_name(path: Path) -> str:
    """Return the path as in a checkout. An installed package contains paper/ and ext/ in a subdirectory."""
    return str(path.relative_to(PROJECT_ROOT if path.is_relative_to(PROJECT_ROOT) else PACKAGE_DIRECTORY.parent))


def _get_module_name(path: Path) -> str:
    return _get_relative_name(path).removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _find_import_statements(source: str) -> Iterator[str]:
    """Yield a superset of the import statements. Parsing only these is five times as fast as parsing the module."""
    source = source.replace("\\\n", " ")
    # The lookahead consumes nothing, so the word in a comment can't hide a later statement.
    for keyword in re.finditer(r"import(?=\b( *\((?:#.*+|[^)#])*+\)|[^\n;#]*))", source):
        line_start = source.rfind("\n", 0, keyword.start()) + 1
        yield re.split("[:;]", source[line_start : keyword.end()])[-1].lstrip() + keyword[1]


@cache
def _parse_import(statement: str, package: str) -> list[tuple[str, str]]:
    """Return each name that `statement` binds, with each module that it may refer to."""
    try:
        nodes = ast.parse(statement).body
    except SyntaxError:  # the word "import" in a comment or a string
        return []
    match nodes:
        case [ast.Import(names)]:
            return [(alias.asname or alias.name.partition(".")[0], alias.name) for alias in names]
        case [ast.ImportFrom(module, names, level)]:
            parent = resolve_name("." * level + (module or ""), package)
            return [
                (alias.asname or alias.name, name) for alias in names for name in (parent, f"{parent}.{alias.name}")
            ]
    return []


@cache
def _find_used_imports(module_name: str, function_name: str) -> list[str]:
    """Return the modules that a function's body refers to, directly or through its module's other definitions."""
    references = _index_references(module_name)
    pending, used_names = [function_name], set()
    while pending:
        if (name := pending.pop()) not in used_names:
            used_names.add(name)
            pending += references.get(name, ())
    return [imported for name, imported in _parse_module(module_name).imports if name in used_names]


@cache
def _index_references(module_name: str) -> dict[str, set[str]]:
    """Map each top-level definition to the names that it uses. Decorators and annotations of functions don't count."""
    references: dict[str, set[str]] = {}
    for statement in ast.parse(_parse_module(module_name).source).body:
        nodes: list[ast.AST] = [statement]
        if isinstance(statement, ast.FunctionDef):
            nodes = [*statement.body, *statement.args.defaults, *filter(None, statement.args.kw_defaults)]
        names = [child for node in nodes for child in ast.walk(node) if isinstance(child, ast.Name)]
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined = [statement.name]
        else:
            defined = [name.id for name in names if isinstance(name.ctx, ast.Store)]
        for definition in defined:
            references.setdefault(definition, set()).update(name.id for name in names)
    return references


@cache
def _hash_extension(name: str, instruction_set: str) -> Digests:
    """Hash both the source and the binary, because either can change without the other."""
    binaries = [*PACKAGE_DIRECTORY.glob(f"_ext/{directory}{name}.*.so") for directory in ("", f"{instruction_set}/")]
    binary_digests = {f"oilkernel._ext.{name}{COMPILED_SUFFIX}": hash_file(path) for path in sorted(binaries)}
    return _hash_cython_source(f"{name}.pyx") | binary_digests


@cache
def _hash_cython_source(file_name: str) -> Digests:
    path = PROJECT_ROOT / "ext" / file_name
    if not path.is_file():  # a declaration file of Cython's own
        return {}
    cimports = re.findall(r"^(?:from|cimport) (\w+)", path.read_text(), re.MULTILINE)
    return {f"ext/{file_name}": hash_file(path)} | {**_hash_cython_source(f"{name}.pxd") for name in cimports}


@cache
def _get_library_versions(package: str) -> dict[str, str]:
    """Return the versions of the distributions that provide `package`; none if it is not installed."""
    try:
        name = "pyyaml" if package == "yaml" else package  # nearly every job imports it, and the search below is slow
        return {name: metadata.version(name)}
    except metadata.PackageNotFoundError:
        return {name.lower(): metadata.version(name) for name in _list_distributions().get(package, [])}


_list_distributions = cache(metadata.packages_distributions)
