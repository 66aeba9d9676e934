"""Running the same tasks under each kind of agent, and reporting how they did."""
