from sales.tools import bar_chart, read_sales


def test_the_chart_has_a_bar_for_each_regions_revenue():
    revenue = read_sales().groupby("region")["revenue"].sum()

    [axes] = bar_chart(revenue, "Revenue").axes
    assert [bar.get_height() for bar in axes.patches] == list(revenue)
    assert revenue.idxmax() == "South"
