import json
import re

import numpy as np
import pytest

from petgui import api
from petgui.observers.lroc import CaseResampling
from petgui.observers.multireader import case_covariance


@pytest.fixture(scope="module")
def folder(samples):
    if not (samples.parent / "samples-readers").is_dir():
        pytest.skip("there is no folder samples-readers beside PETGUI_SAMPLES")
    return samples.parent / "samples-readers"


@pytest.fixture(scope="module")
def wanted(folder):
    return json.loads((folder / "expected.json").read_text())


def analysed(path, **settings):
    return api.analyze_readers(path, api.AnalysisSettings(**settings)).analysis


def close(value, rel=1e-8):
    return pytest.approx(value, rel=rel)


def test_van_dyke(petgui, folder, wanted):
    found, own = petgui("readers analyze", folder / "vandyke_roc.csv"), wanted["vandyke"]
    orh, anova = own["orh_jackknife"], own["anova_tukey"]
    both = orh["random_readers_random_cases"]
    assert list(found["figure_of_merit"].values()) == close(orh["modality_means"])
    assert [found[key] for key in ("F", "ddf", "p")] == close([both[key] for key in ("F", "ddf", "p")])
    assert found["components"] == close(orh["components"])
    assert found["fixed_readers"]["chi_square"] == close(orh["fixed_readers_random_cases"]["chisq"])
    for ours, theirs in zip(
        [*found["modalities"].values(), *found["differences"]], both["each_modality"] + both["differences"], strict=True
    ):
        assert [ours[key] for key in ("value", "se", "low", "high")] == close(
            [theirs[key] for key in ("estimate", "se", "lo", "hi")]
        )
    assert (found["anova"]["F"], found["anova"]["p"]) == close((anova["F_modality"], anova["p_modality"]))
    tukey = found["anova"]["tukey"][0]
    assert (tukey["p"], -tukey["high"]) == pytest.approx(
        (anova["tukey"][0]["p_adj"], anova["tukey"][0]["lo"]), abs=1e-5
    )
    for method in ("delong", "unbiased"):
        test = analysed(folder / "vandyke_roc.csv", method=method).test
        assert (test.statistic, test.ddf, test.p) == close(
            tuple(own[f"orh_{method}"][key] for key in ("F", "ddf", "p"))
        )


def test_sample_size(folder, wanted):
    crossed, sizing = analysed(folder / "vandyke_roc.csv").crossed, wanted["vandyke"]["sizing"]
    for row in sizing["power"]:
        assert crossed.power(114, row["readers"], row["cases"], row["effect"]) == close(row["power"], 1e-6)
    for row in sizing["cases_for_80_percent"]:
        assert crossed.cases_for(114, row["readers"], row["effect"], 0.8) == row["cases"]
    assert crossed.cases_for(114, 2, 0.01, 0.9) is None


def test_hupse(folder, wanted):
    path, own = folder / "hupse_lroc.csv", wanted["hupse"]
    (readings,) = analysed(path).readings
    assert [each.a_lroc for each in readings] == close(own["a_lroc"][0])
    assert [each.p_loc for each in readings] == close(own["p_loc"][0])
    assert [each.up_to(0.2)[1] for each in readings] == close(own["partial_alroc_fpf_0.2"][0])
    for false in (0.2, 0.05):
        assert [each.up_to(false)[0] for each in readings] == close(own[f"pcl_fpf_{false}"][0])
    for method in ("delong", "unbiased"):
        assert np.diag(case_covariance(readings, method)) == close(own[f"a_lroc_var_{method}"][0])
    assert analysed(path, ignore_location=True).by_reader("a_lroc")[0] == close(own["roc_auc_ignoring_location"][0])
    (gain,), theirs = analysed(path, model_reader="1").over_model, own["a_lroc_radiologists_minus_cad"]
    assert (gain.value, gain.df, gain.p, gain.low) == close(tuple(theirs[key] for key in ("estimate", "df", "p", "lo")))
    resampling = CaseResampling(np.arange(120), np.arange(80), 10_000, np.random.default_rng(0))
    spreads = resampling.a_lroc(readings[0]).std(), resampling.p_loc(readings[0]).std()
    assert spreads == pytest.approx((0.050, 0.052), abs=0.002)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("vandyke", "vandyke_roc.csv"),
        ("viper", "viper_roc.csv"),
        ("viper_sensitivity", "original/viper_sensitivity_imrmc.csv"),
    ],
)
def test_any_design_as_imrmc_has_it(folder, wanted, name, file):
    found, theirs = analysed(folder / file, method="u-statistics"), wanted[name]["imrmc"]
    by_name = dict(zip(found.ratings.modalities, found.modalities, strict=True))
    for row in theirs["each_modality"]:
        ours = by_name[row["modality"]]
        assert (ours.value, ours.se**2, ours.df) == close((row["auc"], row["var"], row["df"]), 1e-6)
    gap, row = found.differences[0, 1], theirs["differences"][0]
    assert (abs(gap.value), gap.se**2, gap.df) == close((abs(row["estimate"]), row["var"], row["df"]), 1e-6)


def table():
    rng = np.random.default_rng(0)
    return [["modality", "reader", "case", "truth", "rating", "correct"]] + [
        [
            modality,
            reader,
            f"c{case}",
            str(case % 2),
            f"{rng.normal(case % 2):.2f}",
            str(int(rng.random() < 0.8)) * (case % 2),
        ]
        for modality in ("=old", "new")
        for reader in "abc"
        for case in range(12)
    ]


def written(path, rows):
    path.write_text("\n".join(map(",".join, rows)))
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "Study 7, second round\n\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: "\N{BYTE ORDER MARK}" + text.replace(",", "\t").upper(),
        lambda text: (
            re.sub(r"(c\d+),1,", r"\1, Yes ,", text).replace("modality", "Treatment").replace("rating", "Score")
        ),
        lambda text: re.sub(r"(-?\d)\.(\d\d)", r'"\1,\2"', text).replace("\n", ",,\n"),
    ],
)
def test_tables_as_people_save_them(tmp_path, change):
    clean = written(tmp_path / "clean.csv", table())
    (tmp_path / "saved.csv").write_text(change(clean.read_text()), newline="")
    assert analysed(tmp_path / "saved.csv").test == analysed(clean).test


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: [*rows, rows[3]], "lines 4 and 74 are duplicates: both rate reader a, case c2, modality =old"),
        (lambda rows: rows[:-1], "not fully crossed: 1 of 72 ratings are missing, the first of reader c, case c11"),
        (lambda rows: [*rows[:-1], [*rows[-1][:4], "", "1"]], "line 73: the rating is missing"),
        (lambda rows: [row for row in rows if row[3] != "0"], "one class only"),
        (lambda rows: [*rows[:-1], [*rows[-1][:3], "0", "1", ""]], "disagree on the truth of case c11"),
        (lambda rows: [*rows[:-1], [*rows[-1][:5], ""]], "line 73: correct should be 1 or 0"),
        (lambda rows: rows[:1], "holds no ratings"),
    ],
)
def test_bad_ratings_are_named(refusal, tmp_path, change, words):
    message = refusal("readers analyze", written(tmp_path / "bad.csv", change(table())))
    assert words in message
    assert "bad.csv" in message


def test_one_reader_is_tested_as_fixed(petgui, tmp_path):
    found = petgui("readers analyze", written(tmp_path / "one.csv", [row for row in table() if row[1] not in "bc"]))
    assert (found["F"], found["p"], found["anova"]["p"]) == (None, None, None)
    assert found["fixed_readers"]["p"] == close(found["differences"][0]["p"])
    assert "only one reader" in found["notes"][0]


def test_exports_give_the_same_test(tmp_path):
    source = written(tmp_path / "ratings.csv", table())
    for name in ("again.csv", "again.imrmc"):
        assert analysed(api.export_ratings(source, tmp_path / name)).test == analysed(source).test
    assert "\n=old" not in (tmp_path / "again.csv").read_text().replace(",", "\n")
    with pytest.raises(api.InputError, match="one of the inputs"):
        api.export_ratings(source, source, overwrite=True)
