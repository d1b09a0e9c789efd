"""What a caller may ask for, and how that goes on the wire."""

from __future__ import annotations

import base64
import math
import os
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, cast

from ._errors import check_options, hint
from ._json import present
from ._shapes import Shape, shape_of

if TYPE_CHECKING:
    from . import api
    from ._values import Question

Content: TypeAlias = "str | Sequence[str | os.PathLike[str] | api.Block]"
"""A text, or a list of texts, paths of images, and blocks."""

Answer: TypeAlias = "bool | str | list[str] | api.Answer | None"
"""True or False for an approval; the id or label of one choice or several; a free text; None to dismiss."""

OnQuestion: TypeAlias = "Callable[[Question], Answer | Awaitable[Answer]]"

_PERMISSIONS = ("read-only", "workspace-write", "full")
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp", ".gif": "gif"}
_IMAGE_BYTES = 20 << 20


class SessionOptions(TypedDict, total=False):
    resume: str | None
    """The id of a session to go on with."""
    cwd: str | os.PathLike[str] | None
    """Where the agent works. The default for a new session is the current directory."""
    env: Mapping[str, str]
    """Laid over this process's environment. The session takes its model and keys from that."""
    model: str | None
    effort: str | None
    preset: str | None
    permission: api.Permission | None
    system_prompt: str | None
    """Takes the place of the system prompt's first section."""
    append_system_prompt: str | None
    tools: Sequence[Callable[..., Any]]
    """Functions that the model can call. They run in this process."""
    allow_tools: Sequence[str] | None
    """Patterns for the only tools that the model has, besides those of `tools`."""
    deny_tools: Sequence[str] | None
    on_question: OnQuestion | None
    """Answers approvals and questions. Without it, they are refused."""
    detach: bool
    """The work goes on when the session is closed or this program ends."""
    settings: api.Settings
    """Any further settings, as on the wire."""


class Limits(TypedDict, total=False):
    """They count subagents too."""

    max_steps: int | None
    max_cost: float | None
    """In the currency of the model's price. A model with no known price is refused."""
    timeout: float | None
    """In seconds."""


class RunOptions(SessionOptions, Limits, total=False):
    pass


def new_key() -> str:
    return "".join(secrets.choice("0123456789abcdefghijklmnopqrstuvwxyz") for _ in range(10))


def opening(options: SessionOptions, tools: list[str]) -> api.AgentsOpenParams:
    check_options("a session", options, SessionOptions.__annotations__)
    if (permission := options.get("permission")) not in (None, *_PERMISSIONS):
        raise ValueError(f"`{permission}` is not a permission; {hint(str(permission), _PERMISSIONS)}")
    settings: dict[str, Any] = dict(options.get("settings", {}))
    settings |= present(
        model=options.get("model"),
        effort=options.get("effort"),
        preset=options.get("preset"),
        permission=permission,
        systemPrompt=options.get("system_prompt"),
        appendSystemPrompt=options.get("append_system_prompt"),
    )
    limits = list(settings.get("limits", []))
    if (allowed := _names(options.get("allow_tools"))) is not None:
        limits.append({"name": "allow_tools", "tools": allowed + tools})
    if (denied := _names(options.get("deny_tools"))) is not None:
        limits.append({"name": "deny_tools", "hiddenTools": denied})
    settings["limits"] = limits
    if tools:
        settings["plugins"] = {**settings.get("plugins", {}), "client-tools": {}}
    resumed, cwd = options.get("resume"), options.get("cwd")
    if cwd is None and resumed is None:
        cwd = os.getcwd()
    if cwd is not None and "remote" not in settings:
        cwd = os.path.abspath(os.path.expanduser(cwd))
        # A session that is resumed may be on another machine.
        if resumed is None and not os.path.isdir(cwd):
            raise ValueError(f"`cwd` is {cwd}, which is not a directory")
    return cast(
        "api.AgentsOpenParams",
        present(
            session=new_key() if resumed is None else resumed,
            create=resumed is None,
            cwd=cwd and os.fspath(cwd),
            env={**os.environ, **options.get("env", {})},
            settings=settings,
        ),
    )


def named_tools(options: SessionOptions) -> list[str]:
    """The names that must be those of tools. A server's tools come later, and a pattern may match nothing."""
    names = (_names(options.get("allow_tools")) or []) + (_names(options.get("deny_tools")) or [])
    return [name for name in names if not re.fullmatch(r"mcp__\S*|[\w-]*[*?][\w*?-]*", name)]


def _names(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def output_shape(output: Any) -> Shape | None:
    """A dict is a JSON Schema, and anything else a type."""
    if output is None:
        return None
    return Shape(dict(output), lambda value: value) if isinstance(output, Mapping) else shape_of(output)


def terms(limits: Limits, output: Shape | None) -> api.Terms:
    check_options("a prompt", limits, ["output", *Limits.__annotations__])
    for name, limit in present(**limits).items():
        kind, what = (int, "a whole number") if name == "max_steps" else (int | float, "a number")
        if isinstance(limit, bool) or not isinstance(limit, kind) or not 0 < limit < math.inf:
            raise ValueError(f"`{name}` is {limit!r}; give {what} above 0, or None for no limit")
    timeout = limits.get("timeout")
    return cast(
        "api.Terms",
        present(
            maxSteps=limits.get("max_steps"),
            maxCost=limits.get("max_cost"),
            timeoutMs=timeout and math.ceil(timeout * 1000),
            outputSchema=output and output.schema,
        ),
    )


def blocks(content: Content) -> list[api.Block]:
    if not isinstance(content, Sequence) or isinstance(content, bytes):
        raise TypeError(f"a prompt is a text, or a list of texts and images' paths, and not {content!r:.80}")
    parts = [content] if isinstance(content, str) else content
    if all(isinstance(part, str) and not part.strip() for part in parts):
        raise ValueError("the prompt is empty")
    return [_block(part) for part in parts]


def _block(part: str | os.PathLike[str] | api.Block) -> api.Block:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, os.PathLike):
        return part
    kind = _IMAGES.get(os.path.splitext(part)[1].lower())
    if kind is None:
        raise ValueError(f"{part} is not PNG, JPEG, WebP or GIF; name any other file in the prompt's text")
    if os.path.getsize(part) > _IMAGE_BYTES:
        raise ValueError(f"{part} is larger than {_IMAGE_BYTES >> 20} MiB; make the image smaller")
    with open(part, "rb") as image:
        return {
            "type": "image",
            "mediaType": f"image/{kind}",
            "data": base64.b64encode(image.read()).decode(),
        }


def answer_to(question: Question, answer: Answer) -> api.Answer:
    """Nothing but a clear yes approves a call."""
    if answer is None:
        return {}
    if isinstance(answer, dict):
        check_options("an answer", answer, ["chosen", "text"])
        return answer
    if isinstance(answer, bool):
        if question.is_approval:
            return {"chosen": ["once" if answer else "deny"]}
        # A callback that is written for approvals may be asked something else.
        return {}
    if not isinstance(answer, str | list):
        raise TypeError(f"an answer is True, False, a choice, a text or None, and not {answer!r:.80}")
    ids = {name: choice["id"] for choice in question.choices for name in (choice["label"], choice["id"])}
    if isinstance(answer, str) and answer not in ids and question.free_text:
        return {"text": answer}
    names = [answer] if isinstance(answer, str) else answer
    for name in names:
        if name not in ids:
            raise ValueError(
                f"`{name}` is not a choice of this question; {hint(name, dict.fromkeys(ids.values()))}"
            )
    if len(names) > 1 and not question.multiple:
        raise ValueError("this question takes one choice")
    return {"chosen": [ids[name] for name in names]}
