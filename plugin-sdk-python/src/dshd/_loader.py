"""What `dshd` runs in Python: it makes the SDK that the executable carries importable, and starts it.

The first argument is the descriptor of a JSON object, which has each module's source by its file's name.
"""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("dshd needs Python 3.10 or later, and " + sys.executable + " is older; set DSHD_PYTHON")

# `python -c` puts the current directory first, where a plugin may have the name of a standard module.
if sys.path[:1] == [""]:
    del sys.path[0]


def install(descriptor: int) -> None:
    import json
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    with open(descriptor, "rb") as file:
        files: dict[str, str] = json.load(file)
    sources = {"dshd." + name.removesuffix(".py"): source for name, source in files.items()}
    sources["dshd"] = sources.pop("dshd.__init__")

    class Carried:
        def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
            if name not in sources:
                return None
            return ModuleSpec(name, self, is_package=name == "dshd")  # type: ignore[arg-type]

        def create_module(self, spec: ModuleSpec) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            name = module.__name__
            exec(compile(sources[name], "dshd:/" + name, "exec"), module.__dict__)

        def get_source(self, name: str) -> str:
            return sources[name]

    sys.meta_path.insert(0, Carried())


if __name__ == "__main__":
    install(int(sys.argv[1]))
    from dshd.__main__ import main

    main(sys.argv[2:])
