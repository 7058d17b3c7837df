"""The tables and the chart that are made from saved times."""

from xml.etree import ElementTree

import pytest

from bench import cases, report, tables
from bench.contenders import OURS
from bench.race import Outcome
from bench.results import Result, write_csv
from bench.suites import SUITES

CASES = cases.load_cases()
PREFILL = [case for case in CASES if case.suite == "prefill"]


def result(case, ours, comparison=None, **peers):
    outcomes = {name: Outcome(us, error=1e-3) for name, us in {OURS: ours, **peers}.items()}
    return Result(case, comparison or SUITES[case.suite][0], outcomes)


@pytest.fixture
def publish(tmp_path):
    """Reports some runs on a copy of the real page, and gives that page and its chart."""
    page = tmp_path / "page.md"
    page.write_text(report.PAGE.read_text())

    def run(*runs):
        paths = [tmp_path / f"{i}.csv" for i in range(len(runs))]
        for path, results in zip(paths, runs, strict=True):
            write_csv(path, results)
        assert report.main([*map(str, paths), "--page", str(page)]) == 0
        return page.read_text(), ElementTree.parse(page.with_suffix(".svg"))

    return run


@pytest.mark.parametrize(
    ("suite", "shape", "us"),
    [
        ("prefill", (4096, 7168, 16384), 2 * 4096 * 7168 * 16384 / 1850e6),
        ("decode", (1, 7168, 16384), (7169 * 16384 + 2 * 7168) / 3.14e6),
        ("sparse", (8192, 8192, 8192), 2 * 8192**3 / 3300e6),
        ("int8", (8192, 8192, 8192), 2 * 8192**3 / 1850e6),
    ],
)
def test_a_floor_is_the_longer_of_computing_and_moving(suite, shape, us):
    assert result(cases.Case(suite, "", *shape), 1).floor_us == pytest.approx(us)


def test_the_page_and_the_chart_show_every_case(publish, capsys):
    results = [
        result(case, 10, comparison, **dict.fromkeys(comparison.peers, 12))
        for case in CASES
        for comparison in SUITES[case.suite]
    ]
    page, chart = publish(results)
    for each in results:
        times = " 12.00 |" * len(each.comparison.peers)
        row = f"| {each.comparison.name} | {each.case.name} | {each.floor_us:.2f} | 10.00 |{times}"
        assert page.count(f"{row} 1.200 |") == 1
    with_a_peer = [each for each in results if not each.comparison.is_against_us]
    assert len(chart.findall("{*}circle")) == len(with_a_peer)
    assert not capsys.readouterr().err
    assert report.BLOCK.sub("", page) == report.BLOCK.sub("", report.PAGE.read_text())
    assert publish(results)[0] == page


def test_a_later_run_replaces_a_whole_case(publish, capsys):
    earlier = [result(case, 10, deepgemm=5, cublaslt=40) for case in PREFILL[:2]]
    page, chart = publish(earlier, [result(PREFILL[0], 10, cublaslt=80)])
    assert "M = 4096 | 2 | 2.000 | 0.500 |" in page
    assert "faster in 1 of the 2 cases" in page
    assert f"| prefill | {PREFILL[1].name} | DeepGEMM | 0.500 |" in page
    assert [point.get("class") for point in chart.findall("{*}circle")] == ["loss", "win"]
    assert PREFILL[2].name in capsys.readouterr().err


def test_another_file_leaves_the_page_alone(tmp_path, capsys):
    (tmp_path / "sweep.csv").write_text("suite,case,schedule\nmid,a,b\n")
    with pytest.raises(SystemExit):
        report.main([str(tmp_path / "sweep.csv"), "--page", str(tmp_path / "page.md")])
    assert "is no file of" in capsys.readouterr().err
    assert not (tmp_path / "page.svg").exists()


def test_the_errors_leave_out_activations_that_a_contender_quantized():
    timed = result(next(case for case in CASES if case.suite == "decode-bf16"), 5)
    timed.outcomes["our-quantized"] = Outcome(6, error=2.8e-2)
    assert "| bf16 | 1.00e-3 |" in tables.error_table([timed])
