"""What runs inside a cell.

Every run waits for a code cell to start, so its modules import little at the top: not `typing`,
`dataclasses`, `ast` or `threading`, each of which adds several milliseconds.
"""
