"""The manifest's text. The build reads this file by its path, so it imports nothing of ours."""

import json

FOLDER = "share/vkscope"
MANIFEST_NAME = "vkscope_icd.json"
LIBRARY_NAME = "libvulkan_vkscope.so"


def document(library_path: str = f"./{LIBRARY_NAME}") -> str:
    driver = {"library_path": library_path, "api_version": "1.4.0"}
    return json.dumps({"file_format_version": "1.0.0", "ICD": driver}, indent=2) + "\n"
