"""The one way from a model to a tool: validation, approvals, time limits, budgets and the audit log."""
