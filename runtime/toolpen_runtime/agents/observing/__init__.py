"""Following a run: on the terminal, in callbacks and as OpenTelemetry spans."""
