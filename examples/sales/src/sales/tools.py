"""One tool gives the table, and one draws what the model's code has worked out from it."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from toolpen import tool

FILE = Path(__file__).with_name("sales.csv")


@tool(imports=["pandas", "pathlib"], parallel=True, read_only=True)
def read_sales() -> pd.DataFrame:
    """Load all sales, with the columns date, region, product, units and revenue."""
    return pd.read_csv(FILE, parse_dates=["date"])


@tool(imports=["matplotlib", "pandas"], read_only=True)
def bar_chart(values: pd.Series, title: str) -> Figure:
    """Draw a bar chart.

    Args:
        values: A number for each bar, indexed by its label, as `groupby(...)[...].sum()` gives.
        title: The heading of the chart.
    """
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.bar([str(label) for label in values.index], values.to_numpy())
    axes.set_title(title, parse_math=False)
    return figure
