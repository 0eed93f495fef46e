"""Imports modules from the config's folder."""

from __future__ import annotations

import os
import sys

# What `importlib.machinery` and `importlib.util` export, without the time that importing them takes.
from _frozen_importlib import ModuleSpec, module_from_spec
from _frozen_importlib_external import PathFinder, spec_from_file_location

from hermes._errors import LoadError
from hermes._schema.signature import unwrap
from hermes._styles import STYLE_PACKAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

SDK_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))


class Places:
    """Says where code is, briefly for what lies under `root`."""

    def __init__(self, root: str) -> None:
        self.root = os.path.abspath(root)

    def place(self, file: str, line: int | None) -> str:
        """`tools/weather.py:12`."""
        return f"{file.removeprefix(self.root + os.sep)}:{line}"

    def place_of(self, function: Any) -> str:
        code = getattr(unwrap(function), "__code__", None)
        return self.place(code.co_filename, code.co_firstlineno) if code else repr(function)


class Project(Places):
    """The folder ranks below the SDK and the standard library, and above installed packages."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._outcomes: dict[str, ModuleType | LoadError] = {}
        self._folder_packages: dict[str, str] = {}
        self._own_packages = {"tools"}

        # PYTHONPATH may have put the folder ahead of the standard library.
        sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != self.root]
        standard = _standard_folders()
        sys.path.insert(sys.path.index(standard[-1]) + 1 if standard else len(sys.path), self.root)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """An import hook. Python would prefer any installed package to a folder with no `__init__.py`."""
        return PathFinder.find_spec(name, [self.root]) if name in self._own_packages else None

    def load(self, module: str) -> ModuleType:
        """Imports a dotted name or a path. A module that fails is not run a second time."""
        if module not in self._outcomes:
            try:
                self._outcomes[module] = self._import(module)
            except BaseException as error:
                from hermes._loading.diagnosis import import_failure

                self._outcomes[module] = import_failure(self, module, error)
        outcome = self._outcomes[module]
        if isinstance(outcome, LoadError):
            raise outcome
        return outcome

    def stem_of(self, module: str) -> str:
        """Where in the file system a module would be, less any `.py`."""
        parts = [os.path.expanduser(module).removesuffix(".py")] if is_path(module) else module.split(".")
        return os.path.normpath(os.path.join(self.root, *parts))

    def _import(self, module: str) -> ModuleType:
        stem = self.stem_of(module).removesuffix(os.sep + "__init__")
        is_file = os.path.isfile(stem + ".py") or os.path.isfile(os.path.join(stem, "__init__.py"))
        parts = stem.removeprefix(self.root + os.sep).split(os.sep)
        if not is_file and not is_path(module):
            return import_name(module)
        if not is_file and not os.path.isdir(stem):
            raise ModuleNotFoundError(name=module)
        if not stem.startswith(self.root + os.sep) or any("." in part for part in parts):
            return self._import_stray(stem)
        if parts[0] not in self._own_packages and is_reserved(parts[0]):
            return import_name(".".join([self._package_for(self.root), *parts]))
        self._own_packages.add(parts[0])
        return import_name(".".join(parts))

    def _package_for(self, folder: str) -> str:
        """Gives a folder a package name of its own, so that relative imports work in it."""
        if folder not in self._folder_packages:
            spec = ModuleSpec(f"_hermes_folder_{len(self._folder_packages)}", None, is_package=True)
            spec.submodule_search_locations = [folder]
            sys.modules[spec.name] = module_from_spec(spec)
            self._folder_packages[folder] = spec.name
        return self._folder_packages[folder]

    def _import_stray(self, stem: str) -> ModuleType:
        """A file that no dotted name reaches from the project."""
        folder, base = os.path.split(stem)
        name = f"{self._package_for(folder)}.{base.replace('.', '_')}"
        if "." in base and name not in sys.modules:
            file = os.path.join(stem, "__init__.py") if os.path.isdir(stem) else stem + ".py"
            spec: Any = spec_from_file_location(name, file)
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return import_name(name)


def is_reserved(name: str) -> bool:
    """Whether `import name` has to go on meaning something else, as with a project's `calendar.py`."""
    if name in sys.builtin_module_names or name == "hermes" or name in STYLE_PACKAGES:
        return True
    spec = PathFinder.find_spec(name, _standard_folders())
    return spec is not None and spec.loader is not None


def _standard_folders() -> list[str]:
    library = os.path.dirname(os.__file__)
    return [f for f in sys.path if f == library or os.path.basename(f) in ("lib-dynload", "DLLs")]


def is_path(module: str) -> bool:
    return module.endswith(".py") or "/" in module or os.sep in module


def import_name(name: str) -> ModuleType:
    __import__(name)
    return sys.modules[name]
