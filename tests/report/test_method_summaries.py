"""How the methods paragraph cites a method's authors."""

from types import SimpleNamespace

from graphfmri.config.sections import SECTIONS
from graphfmri.report.text.method_summaries import summarise_stage


def test_a_surname_of_several_words_is_cited_whole():
    variant = SimpleNamespace(features=SECTIONS["features"].classes["decoupling"]())
    (phrase,) = summarise_stage([variant], "features")
    assert phrase.endswith("; Preti and Van De Ville 2019)")


def test_each_short_citation_has_the_first_author_and_the_year_of_its_reference():
    citations = {
        citation
        for stage in ("graph", "features", "model")
        for method in SECTIONS[stage].classes.values()
        for citation in method.citations
    }
    assert citations
    for short, full in citations:
        first_author, *_, year = short.split()
        assert full.startswith(first_author)
        assert f"({year})" in full
