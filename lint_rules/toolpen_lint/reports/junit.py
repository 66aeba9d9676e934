"""JUnit XML: a suite for each file, a failure for each finding, a pass for each clean tool."""

from __future__ import annotations

from xml.etree import ElementTree

from toolpen_lint.files.findings import Report
from toolpen_lint.reports.services import full_message, in_file
from toolpen_lint.reports.terminal import one_line, position


def render(report: Report) -> str:
    root = ElementTree.Element("testsuites", name="toolpen")
    suites: dict[str, ElementTree.Element] = {}

    def add_case(path: str, name: str, line: int) -> ElementTree.Element:
        path = one_line(path)
        if path not in suites:
            suites[path] = ElementTree.SubElement(root, "testsuite", name=path)
        return ElementTree.SubElement(
            suites[path], "testcase", name=name, classname=path, file=path, line=str(line)
        )

    failures = [finding for finding in report.findings if finding.severity != "note"]
    for finding in failures:
        case = add_case(
            finding.path,
            f"{finding.rule} at {position(finding.place)}",
            in_file(finding.place).line,
        )
        failure = ElementTree.SubElement(
            case, "failure", type=finding.severity, message=one_line(finding.message)
        )
        failure.text = full_message(finding)
    faulted = {(f.path, name) for f in failures for name in (f.tool, *f.tools)}
    for tool in report.tools:
        if (tool.path, tool.name) not in faulted:
            add_case(tool.path, one_line(tool.name), tool.line)
    if not suites:  # Some services take a report with no case for a broken one.
        add_case("toolpen", "no findings", 1)
    for element in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(key, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    # As ASCII, it is right whatever the encoding of the stream that it is printed to.
    body = ElementTree.tostring(root, "us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'
