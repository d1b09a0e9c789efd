def calc(amount: int) -> int:
    return amount // 5
