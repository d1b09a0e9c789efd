import unittest

from plugin import count_words


class CountWords(unittest.TestCase):
    def test_any_white_space_parts_words(self) -> None:
        self.assertEqual(count_words("one  two\nthree"), 3)
