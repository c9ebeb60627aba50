"""Scores from papers: reading them, and where they stand."""

import pytest

from sodlab.compare.finding.quoted import on_sets, read_quotes
from sodlab.errors import SodlabError
from tests.compare.studies import write_study

PLAIN = """method,set,score,value,source
BASNet,DUTS-TE,s_measure,0.866,Qin et al.
BASNet,DUTS-TE,max_f,0.86,Qin et al.
U²-Net,ECSSD,mae,0.0365,
U²-Net,SOD,mae,0.108,
"""
SETS = {"duts_te": "DUTS-TE", "mine": "ECSSD"}


@pytest.fixture
def read(tmp_path):
    def read(text):
        file = tmp_path / "papers.csv"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [quote[:5] for quote in on_sets(read_quotes([str(file)]), SETS, [])]

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", ";").replace("0.", "0,"),
        PLAIN.replace(",", "\t").replace("0.", "."),
        PLAIN.replace("0.866", '"0,866"').replace("0.86,", "86%,"),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("method,set", "METHOD, Set ").replace("mae", "MAE").replace("-TE", "-te"),
        PLAIN.replace("\n", "\n,,,,\n\n"),
        "Table 2; scores, from papers\n\n" + PLAIN,
        "sep=;\n" + PLAIN.replace(",", ";").replace("\n", ";;\n"),
        PLAIN + PLAIN + "BASNet,ECSSD,mae,–,\n",
        PLAIN.replace("DUTS-TE", "DUTS–test").replace("s_measure", "Sα↑").replace("max_f", "maxF"),
        PLAIN.replace("s_measure", "S-measure").replace("max_f", r"$F_\beta^{\max}\uparrow$"),
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(read, text):
    assert read(text) == [
        ("BASNet", "duts_te", "s_measure", 0.866, "Qin et al."),
        ("BASNet", "duts_te", "max_f", 0.86, "Qin et al."),
        ("U²-Net", "mine", "mae", 0.0365, ""),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            PLAIN.replace("ECSSD", "ECSDD"),
            "line 4: there is no test set 'ECSDD'. Did you mean 'ECSSD'",
        ),
        (PLAIN.replace("max_f", "F-measure"), "line 3: there is no score 'F-measure'"),
        (PLAIN.replace("0.866", "86.6"), "line 2: s_measure is 86.6, but lies between 0 and 1"),
        (PLAIN.replace("0.866", "0.866*"), r"line 2: '0.866\*' is no score"),
        (PLAIN.replace("0.866", "0,866"), "line 2: a cell has no column"),
        (PLAIN.replace("0.0365,", "0,0365"), "line 4: the value 0,0365 is split at its comma"),
        (PLAIN.replace("U²-Net,ECSSD", ",ECSSD"), "line 4: the method is missing"),
        (
            PLAIN + "basnet,duts_te,S,0.9,\n",
            "line 6: BASNet has s_measure 0.9 .* 0.866 in .* line 2",
        ),
        (
            PLAIN.replace("value", "number"),
            "no line that names the columns method, set, score, value",
        ),
        (PLAIN.replace("source", "Value"), "two columns 'value'"),
        (PLAIN.partition("\n")[0], "has no rows"),
        (PLAIN.encode("cp1252"), "is not UTF-8 text. Save it as CSV UTF-8"),
    ],
)
def test_what_is_unknown_or_ambiguous_is_named(read, text, message):
    with pytest.raises(SodlabError, match=message):
        read(text)


def test_every_bundled_score_has_its_source_and_the_ida_papers_add_up():
    quotes = on_sets(read_quotes(["published"]), {"ecssd": "ECSSD", "duts_te": "DUTS-TE"}, [])
    assert all(quote.source for quote in read_quotes(["published"]))
    values = {quote[:3]: quote.value for quote in quotes}
    triples = [
        [values[method, name, own] for own in ("f_star", "precision_star", "recall_star")]
        for method, name, score in values
        if score == "recall_star"
    ]
    assert len(triples) == 16
    for f, precision, recall in triples:
        assert f == pytest.approx(1.3 * precision * recall / (0.3 * precision + recall), abs=2e-4)
    assert {quote.method for quote in read_quotes(["published:u2net,F3Net"])} == {"U²-Net", "F3Net"}


def test_a_max_f_from_a_toolkit_that_takes_the_f_of_means_is_bundled_as_f_star():
    # BASNet's tool, which also scored U²-Net, SalMetric, sal_eval_toolbox and SALOD's own.
    toolkits = ("BASNet", "U²-Net", "PoolNet", "sal_eval_toolbox", "SALOD")
    quotes = read_quotes(["published"])
    for toolkit in toolkits:
        scores = {quote.score for quote in quotes if toolkit in quote.source}
        assert scores & {"max_f", "f_star"} == {"f_star"}, toolkit


@pytest.mark.slow
def test_a_quoted_max_f_of_the_kind_that_is_not_shown_is_named(compare, tmp_path):
    write_study(tmp_path, {"none": 0}, [0], {"duts_te": 6})
    quoted = ("--quoted", "published:BASNet,BiRefNet")
    assert "quoted for BASNet is f_star, not max_f" in compare(*quoted, "--scores", "max_f,mae").err
    assert "is quoted for" not in compare(*quoted).err


@pytest.mark.slow
def test_quoted_rows_are_marked_and_move_no_statistic(compare, tmp_path):
    write_study(tmp_path, {"none": -0.05, "ida": 0}, sets={"duts_te": 6, "sod": 300})
    (tmp_path / "papers.csv").write_text(PLAIN.replace("0.108", "0.0365") + "Old,HKU-IS,mae,0.1\n")
    alone = compare()
    own_rows = alone.lines("scores")[1:]
    numbers = {file: file.read_text() for file in alone.tables.glob("*.csv")}
    found = compare("--quoted", "papers.csv")
    header, basnet, u2net, *rest = found.lines("scores")
    assert basnet == ["BASNet<sup>†1</sup>", ".866", ".860", *"----"]
    assert (u2net[0], u2net[-1], rest) == ("U²-Net<sup>†</sup>", ".037", own_rows)
    assert [title.partition("<br>")[0] for title in header[1::3]] == ["DUTS-TE (6 of 5,019)", "SOD"]
    text = (found.tables / "scores.tex").read_text()
    assert "On DUTS-TE, the other rows are not of the whole set" in text
    assert "{[}1{]} Qin et al." in text
    assert {file: file.read_text() for file in numbers} == numbers
    assert "leaves out Old: their quotes are of mae on HKU-IS" in found.err
