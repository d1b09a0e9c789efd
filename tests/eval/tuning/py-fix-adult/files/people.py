def is_adult(age: int) -> bool:
    return age > 18


def initials(name: str) -> str:
    return "".join(word[0] for word in name.split())
