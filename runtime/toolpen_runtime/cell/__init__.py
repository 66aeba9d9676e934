"""What runs inside a cell.

A cell's start is on the path of every run, so these modules import almost nothing at the top: not `json`, `re`,
`typing` or `dataclasses`, any one of which costs about as much as starting Python.
"""
