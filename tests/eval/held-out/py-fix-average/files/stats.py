def average(numbers: list[float]) -> float:
    return sum(numbers) / (len(numbers) + 1)


def spread(numbers: list[float]) -> float:
    return max(numbers) - min(numbers)
