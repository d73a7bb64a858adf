"""`python -m generator` rebuilds the shim of an editable install, after a change to its C."""

import sysconfig
from pathlib import Path

from generator.build import IN_PLACE, MANIFEST, build

build(IN_PLACE, Path(sysconfig.get_path("data"), MANIFEST["FOLDER"]))
