"""An ordinary test, which needs somewhere to write."""

import tempfile
import unittest
from pathlib import Path


class Sum(unittest.TestCase):
    def test_survives_a_file(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for path in (Path(folder, "sum"), Path.home() / "sum", Path("sum")):
                path.write_text(str(2 + 2))
                self.assertEqual(path.read_text(), "4")
