"""`python -m dshd plugin PATH [--manifest]` is the plugin at that path. `dshd` also runs scripts and tests here."""

from __future__ import annotations

import os
import sys
import types
from typing import TYPE_CHECKING, BinaryIO, NoReturn

if TYPE_CHECKING:
    from ._plugin import Plugin


def main(arguments: list[str]) -> None:
    match arguments:
        case ["plugin", path, *flags] if flags in ([], ["--manifest"]):
            _run_plugin(path, manifest_only=bool(flags))
        case ["script", file, *rest]:
            _run_script(file, rest)
        case ["test", path]:
            _run_tests(path)
        case _:
            sys.exit("usage: python -m dshd plugin PATH [--manifest]")


def _run_plugin(path: str, manifest_only: bool) -> NoReturn:
    input, output = _take_wire()
    path = os.path.abspath(path)
    name = os.path.basename(path).removesuffix(".py")
    try:
        plugin = _load(path)
    except Exception as error:
        sys.exit(_explained(error))
    if manifest_only:
        from ._json import encode

        output.write(encode(plugin._manifest(name)) + b"\n")
        output.flush()
    else:
        import asyncio

        from ._runtime import serve

        asyncio.new_event_loop().run_until_complete(serve(plugin, input, output))
    sys.stderr.flush()
    # A thread that the plugin has left running must not keep the process.
    os._exit(0)


def _take_wire() -> tuple[BinaryIO, BinaryIO]:
    """Moves the wire to descriptors of its own, so that a stray print or a child process cannot touch it."""
    wire = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire


def _load(path: str) -> Plugin:
    from ._plugin import Plugin

    # Python's cache goes by whole seconds, so a reload could miss an edit that quickly follows another.
    sys.dont_write_bytecode = True
    real = os.path.realpath(path)
    if os.path.isdir(path):
        file = os.path.join(real, "plugin.py")
        sys.path.insert(0, real)
    else:
        # Last, since the other files there are plugins, which may have the names of libraries.
        file = real
        sys.path.append(os.path.dirname(real))
    module = _execute(file, "plugin")
    plugin = getattr(module, "plugin", None)
    if not isinstance(plugin, Plugin):
        sys.exit("it is not a plugin; add `from dshd import Plugin` and `plugin = Plugin()`")
    plugin._description = plugin._description or (module.__doc__ or "").strip().partition("\n")[0]
    plugin._sealed = True
    return plugin


def _execute(file: str, name: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = file
    with open(file, "rb") as source:
        code = compile(source.read(), file, "exec", dont_inherit=True)
    exec(code, module.__dict__)
    return module


def _explained(error: Exception) -> str:
    from ._errors import to_wire

    text = to_wire(error)["message"]
    if isinstance(error, ModuleNotFoundError):
        text += "; install it in a `.venv` beside the plugin, or name it in its folder's requirements.txt"
    return text


def _run_script(file: str, arguments: list[str]) -> None:
    sys.argv = [file, *arguments]
    sys.path.insert(0, os.path.dirname(file))
    try:
        _execute(file, "__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != file:
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


def _run_tests(path: str) -> NoReturn:
    import unittest

    folder, pattern = (path, "test_*.py") if os.path.isdir(path) else os.path.split(path)
    if folder != path:
        pattern = f"test_{pattern}"
    os.chdir(folder)
    tests = unittest.defaultTestLoader.discover(folder, pattern)
    if tests.countTestCases() == 0:
        sys.exit(f"{folder} has no tests; add a file named {pattern} with a `unittest.TestCase`")
    sys.exit(not unittest.TextTestRunner(verbosity=2).run(tests).wasSuccessful())


if __name__ == "__main__":
    main(sys.argv[1:])
