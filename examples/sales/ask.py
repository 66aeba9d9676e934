"""Have a CodeAgent answer a question about sales.csv with a chart, saved as chart.png.

python ask.py                                         # replays a model's reply, so needs no key
python ask.py --model NAME [--api-base URL] [QUESTION]
"""

import argparse
from pathlib import Path

from toolpen import CodeAgent, OpenAIModel, load_pack
from toolpen.testing import ScriptedModel

QUESTION = "Which region has the most revenue? Answer with a bar chart of revenue by region."
REPLY = """I will add up each region's revenue, and draw the totals.
```python
revenue = read_sales().groupby("region")["revenue"].sum()
final_answer(bar_chart(revenue, f"{revenue.idxmax()} has the most revenue"))
```"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer a question about sales with a chart.")
    parser.add_argument("question", nargs="?", default=QUESTION)
    parser.add_argument("--model", help="a model of OpenAI, or of a compatible server")
    parser.add_argument("--api-base", help="that server, such as http://localhost:11434/v1")
    options = parser.parse_args()

    name, server = options.model, options.api_base
    model = OpenAIModel(name, api_base=server) if name else ScriptedModel([REPLY])
    with (
        load_pack(Path(__file__).parent) as pack,
        CodeAgent(pack.tools, model, additional_authorized_imports=["pandas"]) as agent,
    ):
        answer = agent.run(options.question)
    if not hasattr(answer, "save"):
        raise SystemExit(f"The agent answered with no chart: {answer}")
    answer.save("chart.png")
    print("Wrote chart.png")


if __name__ == "__main__":
    main()
