"""Tools, listeners, options and answers, as far as they need no daemon."""

import asyncio
import functools
import subprocess
import sys
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dshd
from dshd._options import answer_to
from dshd._tools import Tool, read_docstring


def search(query: str, token: str, limit: int = 5) -> str:
    """Search the notes."""
    return f"{query} {token} {limit}"


class Notes:
    @dshd.tool(read_only=True, timeout=1.5)
    async def count(self, word: str) -> int:
        """Count a word."""
        return len(word)


class Tools(unittest.TestCase):
    def test_each_style_of_docstring_describes_the_parameters(self) -> None:
        for text in (
            "Add.\n\nArgs:\n    a (int): The\n        first.\n    b: Note: last.\n\nReturns:\n    The sum.",
            "Add.\n\n:param int a: The\n    first.\n:param b: Note: last.\nReturns:\n    The sum.",
            "Add.\n\nParameters\n----------\na : int\n    The first.\nb\n    Note: last.\n\nReturns\n---\nThe sum.",
        ):
            with self.subTest(text):
                description, notes = read_docstring(text)
                self.assertEqual(notes, {"a": "The first.", "b": "Note: last."})
                self.assertRegex(description, r"^Add\.\n\nReturns\W+The sum\.$")

    def test_the_model_neither_sees_nor_sets_what_partial_has_fixed(self) -> None:
        for function in (
            functools.partial(search, token="secret"),
            dshd.tool(functools.partial(search, token="secret")),
        ):
            tool = Tool(function)
            self.assertEqual(
                (tool.name, list(tool.data["input"]["properties"])), ("search", ["query", "limit"])
            )
            output = asyncio.run(
                tool.run({"callId": "1", "arguments": {"query": "q", "token": "mine"}}, None)
            )
            self.assertEqual(output, {"value": "q secret 5"})

    def test_a_method_keeps_its_options(self) -> None:
        tool = Tool(Notes().count)
        self.assertEqual((tool.data["readOnly"], tool.data["timeoutMs"]), (True, 1500))
        self.assertEqual(
            asyncio.run(tool.run({"callId": "1", "arguments": {"word": "词语"}}, None)), {"value": 2}
        )


class Mistakes(unittest.TestCase):
    def test_each_is_refused_at_once_with_its_remedy(self) -> None:
        plugin: Any = dshd.Plugin()
        client: Any = dshd.Client(executable="/nonexistent", home="/nonexistent")
        self.addCleanup(client.close)
        run: Any = dshd.run
        plugin.serve("a.b")(search)
        cases: list[tuple[Callable[[], object], str]] = [
            (lambda: Tool(lambda: 1), "cannot be a tool's name"),
            (lambda: Tool(lambda: 1, {"name": "one"}), "needs a docstring"),
            (lambda: Tool(lambda **rest: 1, {"name": "a", "description": "A."}), "give each argument a name"),
            (lambda: plugin.tool(search, readonly=True), "did you mean `read_only`"),
            (lambda: plugin.wrap("tools/pre-execute", gaurd=True), "did you mean `guard`"),
            (lambda: plugin.wrap("tools/pre-exec"), "did you mean `tools/pre-execute`"),
            (lambda: plugin.on("tools/pre-execute"), "listen to it with `wrap`"),
            (lambda: plugin.serve("a.b")(search), "declared twice"),
            (lambda: client.open(permission="readonly"), "did you mean `read-only`"),
            (lambda: client.open(cwd="/nonexistent"), "is not a directory"),
            (lambda: client.open(tools=["bash"]), "a tool is a function"),
            (lambda: client.open(tools=[search, search]), "two tools are called `search`"),
            (lambda: client.open(), "install dshd, or set DSHD_BIN"),
            (lambda: run("go", max_step=1), "did you mean `max_steps`"),
            (lambda: run("go", timeout="90s"), "give a number above 0"),
            (lambda: run("go", max_steps=0), "give a whole number above 0"),
            (lambda: run("go", output=bytes), "has no JSON Schema"),
            (lambda: run(" "), "the prompt is empty"),
            (lambda: run(["see", Path("a.pdf")]), "is not PNG"),
        ]
        for mistake, remedy in cases:
            with self.subTest(remedy), self.assertRaisesRegex((TypeError, ValueError, dshd.RpcError), remedy):
                mistake()


def question(*ids: str, free_text: bool = False) -> dshd.Question:
    choices: list[dshd.api.Choice] = [{"id": id, "label": id.title()} for id in ids]
    return dshd.Question(
        "1", "s", "Well?\x1b[2J", [{"format": "command", "text": "ls"}], choices, False, free_text
    )


class Answers(unittest.TestCase):
    def test_only_a_clear_yes_approves(self) -> None:
        approval, other = question("once", "session", "deny"), question("red", free_text=True)
        cases: list[tuple[dshd.Question, Any, Any]] = [
            (approval, True, {"chosen": ["once"]}),
            (approval, False, {"chosen": ["deny"]}),
            (approval, None, {}),
            (approval, "Session", {"chosen": ["session"]}),
            (other, True, {}),
            (other, "blue", {"text": "blue"}),
        ]
        for asked, answer, sent in cases:
            self.assertEqual(answer_to(asked, answer), sent)
        wrong: Any
        for wrong in ("no", 1, ["once", "deny"], {"choice": "once"}):
            with self.subTest(wrong), self.assertRaises((TypeError, ValueError)):
                answer_to(approval, wrong)

    def test_a_question_cannot_control_the_terminal(self) -> None:
        self.assertEqual(str(question()), "Well?\\x1b[2J\nls")


class Importing(unittest.TestCase):
    def test_only_what_is_used_is_loaded(self) -> None:
        def loaded(code: str) -> set[str]:
            program = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
            return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())

        self.assertEqual(loaded("import dshd"), {"dshd"})
        self.assertFalse(
            loaded("from dshd import Client, Plugin") & {"dshd.api", "pydantic", "typing_extensions"}
        )

    def test_each_public_name_is_there(self) -> None:
        for name in dir(dshd):
            self.assertIsNotNone(getattr(dshd, name))
