"""The hatchling hook that puts the built parts into a wheel."""

import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DriverBuildHook(BuildHookInterface):  # type: ignore[type-arg]  # varies by version
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from generator.build import IN_PLACE, MANIFEST, build

        self.scratch = tempfile.TemporaryDirectory()
        generated, share = Path(self.scratch.name, "generated"), Path(self.scratch.name, "share")
        if version == "editable":
            build(IN_PLACE, share)
        else:
            build(generated, share)
            build_data["force_include"][str(generated)] = "vkscope/icd/generated"
        build_data["shared_data"][str(share)] = MANIFEST["FOLDER"]
        # The library uses no Python ABI, so one wheel serves every version.
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
