"""The `kubernetes` executor: a cell is a pod."""
