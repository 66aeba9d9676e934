"""`toolpen doctor`: judging each wall of a real cell by what code inside it observes."""
