"""Rewrite requirements.txt with the newest versions that pyproject.toml allows the service.

With --keep, a package that is pinned already keeps its version.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# What infra/modules/function-app.bicep deploys.
PYTHON = "3.13"
PLATFORM = "x86_64-manylinux_2_28"
HEADER = f"""\
# Every package that is deployed, for Python {PYTHON} on Linux.
# `python3 dev.py pin` writes this from the service's dependencies in pyproject.toml.
"""


def service_dependencies() -> list[str]:
    """The ranges under pyproject.toml's comment "The service"."""
    project = (ROOT / "pyproject.toml").read_text()
    share = project.partition("# The service.")[2].partition("# The command")[0]
    return re.findall(r'"(.+)",', share)


def main() -> int:
    if sys.argv[1:] not in ([], ["--keep"]):
        sys.exit(__doc__)
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet"]
    command += ["--python-version", PYTHON, "--python-platform", PLATFORM]
    # Wheels only, so that Azure's build compiles nothing.
    command += ["--only-binary", ":all:", "--no-header", "--no-annotate"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "requirements.txt")
        if "--keep" in sys.argv[1:]:
            # uv prefers the versions that its output file has already.
            shutil.copy(ROOT / "requirements.txt", output)
        command += ["--output-file", str(output)]
        if subprocess.run(command, input="\n".join(service_dependencies()), text=True).returncode:
            sys.exit("requirements.txt is unchanged; see uv's message above.")
        (ROOT / "requirements.txt").write_text(HEADER + output.read_text())
    print("Wrote requirements.txt. Run `python3 dev.py test tests/deploy` before you deploy it.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
