"""The one way from a model to a tool: validation, approvals, time limits and the audit log."""
