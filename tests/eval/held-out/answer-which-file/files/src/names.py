def parse_name(text: str) -> str:
    return text.strip()
