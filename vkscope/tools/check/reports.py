"""Findings as files: our own JSON, and SARIF 2.1.0."""

from __future__ import annotations

import hashlib
import importlib.metadata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vkscope.running.verdict import Verdict
from vkscope.tools.check.findings import Finding, Kind, Site

VERSION = 1
_SUMMARIES = {
    Kind.OUT_OF_BOUNDS: "An access outside its range, array, image or allocation",
    Kind.DATA_RACE: "Accesses by two invocations that nothing orders",
    Kind.UNINITIALIZED: "A use of a value that nothing has written",
    Kind.BARRIER_DIVERGENCE: "A barrier that only part of a workgroup reaches",
    Kind.UNDEFINED_RESULT: "An operation whose result SPIR-V does not define",
    Kind.NOT_FINITE: "A NaN or an infinity that a shader made and stored",
    Kind.DIFFERING_RESULT: "A result that depends on the subgroup size or the schedule",
    Kind.ENDLESS_LOOP: "A loop that provably never ends",
    Kind.MISSING_BARRIER: "Accesses by two commands that nothing orders",
    Kind.HOST_ACCESS: "The host did not flush, invalidate or wait",
    Kind.LIMIT: "A use of more than the device reported, or of a feature that is not enabled",
    Kind.INVALID_USAGE: "A call that the driver refused as invalid",
    Kind.TIMEOUT: "A dispatch or a draw that ran past the timeout",
    Kind.DEVICE_LOST: "A command that lost the device",
}


def as_json(findings: Sequence[Finding], suppressed: int, verdict: Verdict) -> dict[str, Any]:
    findings = [replace(each, causes=()) for each in findings]  # They have served.
    return {
        "version": VERSION,
        "findings": [each.to_json() for each in findings if not each.is_note],
        "notes": [each.to_json() for each in findings if each.is_note],
        "suppressed": suppressed,
        **verdict.to_json(),
    }


def as_sarif(findings: Sequence[Finding], verdict: Verdict) -> dict[str, Any]:
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in _SUMMARIES.items()]
    version = importlib.metadata.version("vkscope")
    driver = {"name": "vkscope", "version": version, "rules": rules}
    invocation = {
        "executionSuccessful": not verdict.reasons,
        "toolExecutionNotifications": [
            {"level": "error" if verdict.fails else "warning", "message": _message(each)}
            for each in verdict.reasons
        ],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": list(map(_result, findings)),
        "properties": verdict.to_json(),
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _result(finding: Finding) -> dict[str, Any]:
    # Viewers need a file, and a finding should keep its fingerprint when its lines move.
    first, *others = sorted(finding.locations, key=lambda each: each.file is None)
    texts = sorted(f"{each.role} {each.text}" for each in finding.locations)
    fingerprint = hashlib.sha256(ascii([finding.kind.value, *texts]).encode()).hexdigest()
    return {
        "ruleId": finding.kind,
        "level": "note" if finding.is_note else "error",
        "message": _message(f"{finding.message}; {finding.advice}"),
        "locations": [_location(first)],
        "relatedLocations": [_location(each) | {"id": n} for n, each in enumerate(others)],
        "occurrenceCount": finding.count,
        "partialFingerprints": {"sites/v1": fingerprint},
    }


def _location(site: Site) -> dict[str, Any]:
    location: dict[str, Any] = {"message": _message(f"{site.role}: {site.text}")}
    if site.file and site.line:
        path = Path(site.file)
        if path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
        location["physicalLocation"] = {
            "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(str(path))},
            "region": {"startLine": site.line, "snippet": {"text": site.text}},
        }
    return location


def _message(text: str) -> dict[str, str]:
    """SARIF gives braces a meaning."""
    return {"text": text.replace("{", "{{").replace("}", "}}")}
