"""The ways to start a cell and reach its pipes."""
