"""Files from disk on the page, in Chromium."""

import pytest

pytestmark = pytest.mark.full


def test_a_file_from_disk_reaches_the_guest(playground, tmp_path):
    page = playground.page
    (tmp_path / "big.csv").write_bytes(b"a,\xff\n" * 500_000)
    page.set_input_files("#file-picker", tmp_path / "big.csv")
    page.locator("#file-note", has_text="Added /workspace/big.csv").wait_for()
    assert playground.shell("wc -c < big.csv; wc -l < orders.csv") == "2000000\n9\n"

    def drop(name, content):
        carried = f"const data = new DataTransfer(); data.items.add(new File([{content}], '{name}')); return data"
        page.dispatch_event("h1", "drop", {"dataTransfer": page.evaluate_handle(f"() => {{ {carried} }}")})

    drop("é.txt", "'dropped'")
    page.locator("#file-preview", has_text="dropped").wait_for()
    drop("huge", "new Uint8Array(65 << 20)")
    page.locator("#file-note", has_text="Nothing was added: the files would pass the limit").wait_for()
    assert playground.shell("cat é.txt; test -e huge || echo") == "dropped\n"


def upload(playground, name, *contents):
    files = [{"name": name, "mimeType": "text/csv", "buffer": content} for content in contents]
    playground.page.set_input_files("#file-picker", files)
    playground.page.wait_for_function("() => document.getElementById('file-picker').value === ''")
    return playground.page.text_content("#file-note")


def test_a_file_of_the_same_name_replaces_the_old_one_if_the_visitor_agrees(playground):
    upload(playground, "sales.csv", b"1\n")
    asked = playground.answer(False)
    assert upload(playground, "sales.csv", b"2\n") == "Nothing was added: you chose to keep /workspace/sales.csv."
    assert (asked, playground.shell("cat *sales.csv")) == (["Replace /workspace/sales.csv?"], "1\n")
    playground.answer(True)
    assert upload(playground, "sales.csv", b"3\n").startswith("Added /workspace/sales.csv.")
    assert playground.shell("cat *sales.csv") == "3\n"


def test_a_file_never_gets_another_name(playground):
    playground.shell("mkdir data; echo kept > data/a")
    assert upload(playground, "data", b"1") == "Nothing was added: a folder is already named data."
    assert upload(playground, "a.csv", b"1", b"2") == "Nothing was added: two of the files are named a.csv."
    assert playground.shell("cat data/a; ls") == "kept\nREADME.txt\ndata\norders.csv\norders.json\n"
