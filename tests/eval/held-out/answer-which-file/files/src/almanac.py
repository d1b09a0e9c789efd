def parse_date(text: str) -> list[str]:
    return text.split("-")
