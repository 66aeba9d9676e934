"""Source text for projects to adopt."""

import textwrap


def tool(name, body="return 1", parameter="", head=""):
    """Return a module with one smolagents tool, whose parameter, if any, is a string."""
    signature = f"{parameter}: str" if parameter else ""
    arguments = f"\n\n    Args:\n        {parameter}: What to work on.\n    " if parameter else ""
    return (
        f"{textwrap.dedent(head)}\nfrom smolagents import tool\n\n\n@tool\n"
        f'def {name}({signature}) -> str:\n    """Do the job.{arguments}"""\n'
        f"{textwrap.indent(body, '    ')}\n"
    )
