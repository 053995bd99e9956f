"""Published problems, with no start and from the published ones."""

import pytest
import reference

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

NIST = reference.cases("reference/nist/nonlinear/problems.json")


@pytest.mark.parametrize("case", NIST)
def test_nist_reaches_the_certified_residual_sum_with_no_start(case):
    fit = fitline.fit(case["formula"], case["path"])
    assert fit.converged
    assert fit.rss == pytest.approx(case["rss"], rel=1e-8, abs=1e-20)


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("case", NIST)
def test_nist_reaches_the_certified_values_from_a_published_start(case, start):
    fit = fitline.fit(case["formula"], case["path"], start=case[start])
    assert fit.params == pytest.approx(case["certified"], rel=1e-7, abs=0)


@pytest.mark.parametrize(
    "case", reference.cases("reference/real/answers.json", lambda case: case["kind"] == "nonlinear")
)
def test_real_tables_give_the_same_form_as_r(case):
    fit = fitline.fit(case["formula"], reference.real_table(case))
    assert fit.params == pytest.approx(case["coefficients"], rel=1e-6)
    assert fit.stderr == pytest.approx(case["stderr"], rel=1e-5)


@pytest.mark.parametrize(
    "case", reference.cases("hard-cases/cases.json", lambda case: "*" in case["formula"])
)
def test_hard_cases_reach_their_optimum(case):
    assert fitline.fit(case["formula"], case["path"], **case["options"]).rss <= case["expect"]["rss_at_most"]
