"""The `sandbox` executor: cells under bubblewrap, with no daemon and no need for root."""
