from text import count_words

assert count_words("one two three") == 3
print("ok")
