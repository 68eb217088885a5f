"""Every way of saving the same rows gives the same table, with no options."""

import pytest

from support.text_variants import NAMES, TYPES, VARIANTS, expected_rows


@pytest.mark.parametrize("variant", VARIANTS)
def test_creates_the_table_of_its_clean_twin(tblctl, table_folder, write_file, variant):
    name, render = VARIANTS[variant]
    tblctl("append", table_folder, write_file(name, render()))
    assert tblctl.scan(table_folder) == expected_rows()
    columns = tblctl.json("describe", table_folder)["columns"]
    assert [(c["name"], c["type"]) for c in columns] == list(zip(NAMES, TYPES, strict=True))


def test_each_merges_into_the_clean_table_without_a_change(tblctl, table_folder, write_file):
    tblctl("merge", table_folder, write_file("clean.csv", VARIANTS["clean"][1]()), "--key", "id")
    for variant, (name, render) in VARIANTS.items():
        outcome = tblctl.json("merge", table_folder, write_file(name, render()), "--dry-run")
        assert (outcome["source_rows"], outcome["unchanged"]) == (5, 5), variant


@pytest.mark.parametrize("variant", ["german excel", "gzip", "json array", "workbook"])
def test_standard_input_is_detected_like_a_file(tblctl, table_folder, variant):
    tblctl("append", table_folder, "-", stdin=VARIANTS[variant][1]())
    assert tblctl.scan(table_folder) == expected_rows()
