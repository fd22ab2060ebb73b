# Two processes share a database in write-ahead mode, which needs locks and a shared mapping.
import sqlite3
import subprocess
import sys

db = sqlite3.connect("shared.db", isolation_level=None)
assert db.execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",)
db.execute("CREATE TABLE t (n)")
insert = "import sqlite3; sqlite3.connect('shared.db', isolation_level=None, timeout=0).execute('INSERT INTO t VALUES (1)')"
db.execute("BEGIN IMMEDIATE")
assert b"locked" in subprocess.run([sys.executable, "-c", insert], capture_output=True, check=False).stderr
db.execute("COMMIT")
subprocess.run([sys.executable, "-c", insert], check=True)
assert db.execute("SELECT count(*) FROM t").fetchone() == (1,)
print("ok")
