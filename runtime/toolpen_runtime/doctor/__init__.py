"""`toolpen doctor`: starting a real cell, and judging each of its walls by what code inside it observes."""
