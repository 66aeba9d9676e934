"""Reading what a model wrote as text: its code, and the calls that it did not make natively."""
