import unittest

from greeter import greet


class Greeting(unittest.TestCase):
    def test_names_the_guest(self):
        self.assertEqual(greet("Ada"), "Hello, Ada!")

    def test_has_a_word_for_nobody(self):
        self.assertEqual(greet("  "), "Hello, stranger!")
