"""A tool and a slash command."""

from dshd import Plugin

plugin = Plugin()


@plugin.tool(read_only=True)
def greet(name: str, loudly: bool = False) -> str:
    """Greet someone by name."""
    return f"HELLO, {name.upper()}!" if loudly else f"Hello, {name}!"


@plugin.command(usage="[NAME]")
def hello(name: str) -> str:
    """Say hello"""
    return greet(name or "world")
