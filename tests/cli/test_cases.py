"""`recta predict --at` takes a case as its user would type it."""

import json

import numpy as np

import recta


def test_a_code_may_lack_its_zeros(run, write):
    write("zip,y\n01001,1\n01001,3\n20002,7\n20002,9\n", "rows.csv")
    run("fit", "rows.csv", "y ~ C(zip)", "--save", "m.json")
    (found,) = json.loads(run("predict", "m.json", "--at", "zip=1001", "--json"))
    assert found["prediction"] == 2


def test_a_case_may_have_what_the_search_left_out_but_not_lack_what_it_kept(run):
    x, idle, noise = np.random.default_rng(0).normal(size=(3, 100))
    fit = recta.auto({"x": x, "idle": idle, "y": x + noise}, y="y", folds=0)
    fit.save("m.json")
    assert fit.formula == "y ~ x"
    whole = run("predict", "m.json", "--at", "x=1", "idle=2", "--json")
    assert whole == run("predict", "m.json", "--at", "x=1", "--json")
    assert "also needs `x`" in run("predict", "m.json", "--at", "idle=2", fails=True)


def test_a_target_of_text_is_pointed_to_a_condition_that_works(run, write):
    rows = "".join(f"{i},{i % 7},{'yes' if i % 3 else 'no'}\n" for i in range(30))
    write("x,z,sold\n" + rows, "rows.csv")
    assert 'I(sold == "…")' in run("auto", "rows.csv", "-y", "sold", fails=True)
    run("fit", "rows.csv", 'I(sold == "yes") ~ x + z', "--save", "m.json")
    score = json.loads(run("score", "m.json", "rows.csv", "--json"))
    assert score["n"] == 30 and abs(score["bias"]) < 1e-9
