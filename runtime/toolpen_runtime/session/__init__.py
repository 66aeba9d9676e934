"""Running a model's code in a cell whose variables last from step to step."""
