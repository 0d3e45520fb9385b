import math

import polars as pl

from evalsteps.schemas import binary_schema, find_problems, multiclass_schema, regression_schema

from helpers import binary, changed, multiclass, regression


def test_the_schemas_work_alone():
    frame = binary()
    schema = binary_schema("y", score="p", id="id")
    assert schema.validate(frame).equals(frame)
    (problem,) = find_problems(changed(frame, p={17: 1.7}).lazy(), schema)
    assert (problem.column, problem.count, problem.examples[0].row, problem.examples[0].value) == ("p", 1, 17, "1.7")
    assert [each.message for each in find_problems(frame.clear(), schema)] == ["there are no rows"]
    assert len(find_problems(pl.concat([frame, frame[:1]]), schema)) == 1
    assert len(find_problems(multiclass(), multiclass_schema("y", scores={"cat": "p_cat", "dog": "p_dog"}))) == 2
    assert len(find_problems(changed(regression(), y={1: math.nan}), regression_schema("y", prediction="p"))) == 1
