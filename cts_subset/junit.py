"""Results as JUnit XML, for continuous integration."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from vkscope.cts_subset.results import Result, Status, readable

TAGS = {Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def write(file: Path, device: str, results: Sequence[Result]) -> None:
    counts = Counter(result.status for result in results)
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        name=readable(device),
        tests=str(len(results)),
        failures=str(counts[Status.FAILED]),
        errors="0",
        skipped=str(counts[Status.SKIPPED]),
        time=f"{sum(result.seconds for result in results):.3f}",
    )
    for result in sorted(results, key=lambda result: result.job.name):
        group, _, name = readable(result.job.name).rpartition("/" if result.job.script else ".")
        case = SubElement(
            suite, "testcase", classname=group, name=name, time=f"{result.seconds:.3f}"
        )
        if result.status in TAGS:
            text = readable(result.message)
            SubElement(case, TAGS[result.status], message=text.partition("\n")[0]).text = text
        if result.output:
            SubElement(case, "system-err").text = readable(result.output)
    indent(root)
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
