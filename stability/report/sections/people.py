"""Models beside people: their scores against norms."""

from collections.abc import Iterator

from stability.psychometrics.human_norms import UNMATCHED
from stability.psychometrics.subscales import SAME_PROMPTS
from stability.report.elements import Bullets, Element, Table, section
from stability.report.tables import Description
from stability.report.wording import analyze_file, columns_of, decimal, intervals, joined


@section("Against human norms")
def norms(description: Description) -> Iterator[Element]:
    table = description.against_norms
    if table.empty:
        return
    unmatched, table = table[table["note"] == UNMATCHED], table[table["note"] != UNMATCHED]
    yield f"Each score minus people's mean item score. 95% intervals: {SAME_PROMPTS.lower()}."
    notes = [note for note in table["note"].unique() if note]
    if len(unmatched):
        names = (unmatched["subscale"] + " " + unmatched["profile"]).str.strip().unique()
        notes.append(f"The study has no score for the norms of {joined(names)}.")
    yield Bullets(notes)
    if table["profile"].nunique() > 1:
        means = table.pivot_table("difference", ["instrument", "subscale", "group"], "model")
        rows = means.map(decimal).rename_axis(index=str.capitalize)
        yield Table("Mean difference over the profiles", rows.reset_index(allow_duplicates=True))
    rows = columns_of(table, "instrument", "subscale", "model", "profile", "group")
    rows["Score"], rows["People"] = table["score"].map(decimal), table["norm"].map(decimal)
    rows["Difference"] = intervals(table, decimal, "difference")
    if table["in_human_sds"].notna().any():
        rows["In people's SDs"] = table["in_human_sds"].map(decimal)
    yield Table("Every comparison", rows, analyze_file("against_norms"))
