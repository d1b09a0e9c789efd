from dshd import Plugin

plugin = Plugin()


@plugin.tool(read_only=True)
def count_words(text: str) -> int:
    """Count the words in a text.

    Args:
        text: The text to count.
    """
    return len(text.split())
