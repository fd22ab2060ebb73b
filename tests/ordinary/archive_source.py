# Source files can be zipped (which needs dates after 1980), and copied with their modes and dates.
import os
import shutil
import tempfile
import zipfile

with tempfile.TemporaryDirectory() as folder:
    with zipfile.ZipFile(f"{folder}/source.zip", "w") as archive:
        archive.write(__file__, "source.py")
    shutil.copytree(".", f"{folder}/copy")
    shutil.unpack_archive(shutil.make_archive(f"{folder}/source", "tar", "."), f"{folder}/unpacked")
    assert os.stat(f"{folder}/copy/archive_source.py").st_mtime == os.stat(__file__).st_mtime
assert os.stat(__file__).st_uid == os.getuid()
print("ok")
