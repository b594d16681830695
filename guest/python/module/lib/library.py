"""Imports the standard library, and `_amla`, from the module's own data. It runs before anything else can be imported.

The data is the length of an index, the index, and each module's code, compressed. guest/python_module.py packs it.
"""

import _frozen_importlib
import marshal
import sys
import zlib

import _system

FOLDER = "/usr/lib/python3.13"

_data = _system.library()
_start = 4 + int.from_bytes(_data[:4], "little")
_index: dict[str, tuple[int, int, bool]] = marshal.loads(_data[4:_start])


class Library:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> _frozen_importlib.ModuleSpec | None:
        if name not in _index:
            return None
        is_package, stem = _index[name][2], f"{FOLDER}/{name.replace('.', '/')}"
        origin = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        spec = _frozen_importlib.ModuleSpec(name, cls, origin=origin, is_package=is_package)
        spec.has_location = True
        if is_package:
            spec.submodule_search_locations.append(stem)
        return spec

    @staticmethod
    def get_code(name: str) -> object:
        offset, size, _ = _index[name]
        return marshal.loads(zlib.decompress(_data[_start + offset : _start + offset + size]))

    @staticmethod
    def get_source(name: str) -> None:
        return None

    @staticmethod
    def create_module(spec: object) -> None:
        return None

    @classmethod
    def exec_module(cls, module: type(sys)) -> None:
        name = module.__spec__.name
        exec(cls.get_code(name), module.__dict__)
        if (amendment := f"_amla.amended.{name.replace('.', '_')}") in _index:
            __import__(amendment, fromlist=["amend"]).amend(module)


sys.meta_path.append(Library)
