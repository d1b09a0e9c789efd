from tax import calc

print(calc(100))
