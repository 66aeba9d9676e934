"""What runs inside a cell.

Every run waits for a code cell to start, so its modules import little at the top: not `typing`,
`json`, `re`, `enum` or `threading`, each of which adds several milliseconds.
"""
