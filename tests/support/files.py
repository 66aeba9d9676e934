"""Writing small projects for tests."""

import textwrap


def write_files(root, files):
    """Write `{relative path: text or bytes}` under `root`, with text dedented, and give `root`."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content
            if isinstance(content, bytes)
            else textwrap.dedent(content).lstrip("\n").encode()
        )
    return root
