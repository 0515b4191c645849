"""Designs against statsmodels, and what the columns of a table are taken for."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from simulate import people

from glen_bids import InputError
from glen_bids.cli.tools import build_parser
from glen_bids.inference.design.model import build_design, build_designs, pairwise, rebuild
from glen_bids.options.inference import ModelOptions

RNG = np.random.default_rng(0)
TABLE = people(36).assign(
    y=RNG.normal(size=36),
    iq=RNG.integers(80, 130, 36),
    symptom=RNG.normal(size=36),
    code=np.resize([1, 2, 3], 36),
)
FRAMES = RNG.integers(100, 200, 36)


def design(model, table=TABLE, **options):
    return build_design(table, ModelOptions(model=model, **options))


def statistic(built, table=TABLE):
    """Return t, or F for several columns."""
    residual = built.adjust(built.reducer @ table["y"].to_numpy())
    along = built.tested.T @ residual
    variance = (residual @ residual - along @ along) / built.df
    return along[0] / np.sqrt(variance) if built.rank == 1 else np.mean(along**2) / variance


def ols(terms, table=TABLE):
    return smf.ols(f"y ~ {terms}", table).fit()


def test_compare_is_the_first_level_minus_the_second():
    built = design("site + age", compare=("north", "West"))
    fit = ols("C(site, Treatment('west')) + age", TABLE.query("site != 'south'"))
    assert statistic(built) == pytest.approx(fit.tvalues.iloc[1])
    assert built.levels == ("west", "north")
    assert built.excluded == dict.fromkeys(range(1, 36, 3), "site south is not compared")
    assert statistic(design("code + age", compare=(1, 3))) == pytest.approx(statistic(built))


def test_pairwise_tests_keep_every_observation():
    pairs = pairwise(design("site + age"))
    assert [each.levels for each in pairs] == [
        ("north", "south"),
        ("north", "west"),
        ("south", "west"),
    ]
    for each in pairs:
        first, second = each.levels
        name = f"C(site, Treatment('{first}'))"
        fit, column = ols(f"{name} + age"), f"{name}[T.{second}]"
        assert statistic(each) == pytest.approx(fit.tvalues[column])
        assert each.tested[:, 0] @ TABLE["y"] / each.unit == pytest.approx(fit.params[column])
    assert pairwise(design("group")) == []


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("bs(age)", "bs(age, 3)"), ("spline(age)", "bs(age, 4)"), ("bs(age, df=6)", "bs(age, 6)")],
)
def test_splines(ours, theirs):
    full = ols(f"group + {theirs}")
    assert statistic(design(f"group + {ours}")) == pytest.approx(full.tvalues.iloc[1])
    tested = design(f"group + {ours}", test="age")
    assert statistic(tested) == pytest.approx(full.compare_f_test(ols("group"))[0])


@pytest.mark.parametrize("test", [("iq", "symptom", "age"), "iq + symptom + age"])
def test_phenotypes_are_added_alone_on_the_same_rows(test):
    table = TABLE.assign(iq=TABLE["iq"].mask(TABLE.index == 4))
    designs = build_designs(table, ModelOptions(model="age + sex", test=test))
    for built, added in zip(designs, ["+ iq", "+ symptom", ""], strict=True):
        fit = ols(f"age + sex {added}", table.drop(4))
        assert statistic(built) == pytest.approx(fit.tvalues[built.term])
        assert built.excluded == {4: "no value for iq"}


def test_several_terms_share_one_scheme():
    designs = build_designs(TABLE, ModelOptions(model="group + age", test=("group", "age")))
    assert [each.scheme for each in designs] == ["flip", "flip"]


def test_a_repeated_flag_leaves_the_paths_alone():
    words = ["test", "--test", "a", "--test", "b", "m.npy", "p.tsv", "out"]
    options = ModelOptions.pick(vars(build_parser().parse_args(words)))
    assert options.arguments() == words[1:5]
    assert ModelOptions.pick({"test": "age"}).test == ("age",)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("age < 50 and site != 'WEST'", "age < 50 and site != 'west'"),
        ("30 <= `age` < 50 or not code in [1, 2]", "30 <= age < 50 or code == 3"),
        ("(symptom > -1) & (sex == 'F')", "symptom > -1 and sex == 'F'"),
    ],
)
def test_where(where, query):
    built = design("group", where=where)
    assert built.rows.tolist() == TABLE.query(query).index.tolist()
    assert set(built.excluded.values()) == {f"does not meet {where}"}


def test_a_row_without_the_value_meets_no_condition():
    table = TABLE.assign(site=TABLE["site"].mask(TABLE.index == 0))
    assert "no value" in design("group", table, where="not site == 'west'").excluded[0]


@pytest.mark.parametrize(
    "where", ["open('{}', 'w')", "age > open('{}', 'w').fileno()", "age.real > 1", "age = 1", "1"]
)
def test_where_is_never_run(where, tmp_path):
    with pytest.raises(InputError, match="where cannot read"):
        design("group", where=where.format(tmp_path / "made"))
    assert not (tmp_path / "made").exists()


def test_frames_kept_join_the_model():
    table = TABLE.assign(FramesKept=FRAMES)
    built = design("group", table)
    assert (built.frames, built.covariates) == ("added", ("n_frames_kept",))
    assert statistic(built) == pytest.approx(ols("group + FramesKept", table).tvalues.iloc[1])
    assert design("group", table, no_frames_covariate=True).covariates == ()


@pytest.mark.parametrize(
    ("frames", "verdict"),
    [
        (150, None),
        (100 + TABLE["code"] ** 2, "redundant"),
        ([None, *FRAMES[1:]], "incomplete"),
        (np.repeat([100, 156], 18), "in step"),
    ],
)
def test_frames_kept_never_break_a_design(frames, verdict):
    built = design("group + site", TABLE.assign(n_frames_kept=frames))
    assert (built.frames, statistic(built)) == (verdict, statistic(design("group + site")))


def test_rebuilding_without_rows_or_covariates():
    built = design("group + age", TABLE.assign(n_frames_kept=FRAMES), blocks="site")
    assert statistic(rebuild(built, covariates=False)) == pytest.approx(
        ols("group").tvalues.iloc[1]
    )
    others = dict.fromkeys(built.rows[built.blocks != "west"].tolist(), "another site")
    fit = ols("group + age + frames", TABLE.assign(frames=FRAMES).query("site == 'west'"))
    assert statistic(rebuild(built, others)) == pytest.approx(fit.tvalues.iloc[1])


def test_codes_are_a_factor_unless_tested_or_told():
    built = design("group + code + iq")
    assert built.as_factors == ("code",)
    assert statistic(built) == pytest.approx(ols("group + site + iq").tvalues.iloc[1])
    slope = ols("group + code").tvalues
    assert statistic(design("group + center(code)")) == pytest.approx(slope.iloc[1])
    assert statistic(tested := design("code + group")) == pytest.approx(slope["code"])
    assert tested.slopes == ("code",)


@pytest.mark.parametrize("code", [-999, -9999, 999])
@pytest.mark.parametrize("column", ["iq", "age", "code"])
def test_missing_value_codes(column, code):
    table = TABLE.assign(**{column: TABLE[column].mask(TABLE.index == 7, code)})
    with pytest.raises(InputError, match=f"sub-08.*--missing-values {code} "):
        design(f"group + {column}", table)
    for declared in (code, [f"{column}={code}"]):
        built = design(f"group + {column}", table, missing_values=declared)
        assert built.excluded == {7: f"no value for {column}"}
    assert not design(f"group + {column}", table, missing_values="none").excluded


def test_a_99_among_its_like_is_a_value():
    assert not design("iq", TABLE.assign(iq=[99, *TABLE["iq"][1:]])).excluded


@pytest.mark.parametrize("form", ["{:03d}Y", "{} years"])
def test_ages_with_units(form):
    years = TABLE["age"].astype(int)
    built = design("group + age", TABLE.assign(age=years.map(form.format)))
    assert built.table["age"].tolist() == years.tolist()


def test_levels_are_one_in_any_letter_case():
    table = TABLE.assign(site=TABLE["site"].mask(TABLE.index < 9, TABLE["site"].str.upper()))
    assert design("C(site)", table).levels == ("north", "south", "west")
    assert len(set(design("group", table, blocks="site").block)) == 3
    assert design("sign", TABLE.assign(sign=np.resize(["+", "-"], 36))).levels == ("-", "+")


@pytest.mark.parametrize("name", ["ID", "SubjectID", "Subject ID", "SUB_ID"])
def test_repeated_scans_are_one_person(name):
    table = pd.concat([TABLE, TABLE]).rename(columns={"participant_id": name})
    assert design("group", table).df == design("group", table.set_index(name)).df == 34


@pytest.mark.parametrize("model", ["C(code) + flag", "flag + code + age", "half + group"])
def test_text_and_numbers_give_one_design(model):
    table = TABLE.assign(flag=TABLE["iq"] > 100, half=[None, *np.resize([0, 1], 35)])
    text = pd.read_csv(
        io.StringIO(table.to_csv(na_rep="n/a")), dtype=str, keep_default_na=False, index_col=0
    )
    pd.testing.assert_frame_equal(design(model, text).columns, design(model, table).columns)


DATES = pd.date_range("2020-01-01", periods=36, freq="9D")


@pytest.mark.parametrize(
    ("model", "columns", "options", "message"),
    [
        ("group + day", {"day": DATES}, {}, "is a date"),
        ("group + day", {"day": DATES.strftime("%d-%b-%Y")}, {}, "is a date"),
        ("group", {"sex": [-999, *TABLE["sex"][1:]]}, {"blocks": "sex"}, "missing value"),
        ("group", {"iq": [-999, *TABLE["iq"][1:]]}, {"where": "iq < 120"}, "missing value"),
        ("site", {}, {"compare": ("north", "east")}, "site has north, south, west"),
        ("site", {}, {"test": "west"}, "--compare A B"),
        ("group", {}, {"where": "site != 'wets'"}, "holds only north, south, west"),
        ("group", {}, {"where": "site == west"}, "needs 'quotes'"),
        ("group + bs(code)", {}, {}, "too few different values"),
        (
            "group",
            {"participant_id": np.arange(36) // 2, "task": np.resize(["rest", "nback"], 36)},
            {},
            "different tasks",
        ),
    ],
)
def test_what_is_ambiguous_is_refused(model, columns, options, message):
    with pytest.raises(InputError, match=message):
        design(model, TABLE.assign(**columns), **options)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.permutations(range(36)))
def test_the_order_of_people_changes_no_observation(order):
    table = TABLE.iloc[order]
    first, second = (design("group + age", each, blocks="site") for each in (TABLE, table))
    assert (second.reducer @ table["y"]).tolist() == (first.reducer @ TABLE["y"]).tolist()
    assert second.tested == pytest.approx(first.tested)
    assert second.block.tolist() == first.block.tolist()
