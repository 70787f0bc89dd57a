"""What the preview shows for hidden cells, uncalculated formulas and an assumed encoding."""

import openpyxl


def test_hidden_column_is_unchecked_and_formulas_block_only_their_model(user):
    workbook = openpyxl.Workbook()
    for row in (["a", "y", "cost"], [1, 2, 7], [2, 5, "=A3"], [4, 7, 3], [5, 11, 9]):
        workbook.active.append(row)
    workbook.active.column_dimensions["C"].hidden = True
    workbook.active.row_dimensions[4].hidden = True
    workbook.save(user.directory / "book.xlsx")
    user.drop_file(user.directory / "book.xlsx")
    user.wait_for_import()
    messages = user.preview_text
    assert all(text in messages for text in ("1 hidden column", "1 row hidden", "1 formula"))
    assert user.preview.confirm_button.isEnabled()
    user.select_column("cost", toggle=True)
    user.wait_for_import()
    assert not user.preview.confirm_button.isEnabled()
    user.select_column("cost", toggle=True)
    user.wait_for_import()
    user.click_button("Open")
    assert user.model == ("y", ("a",))


def test_text_that_is_not_unicode_opens_the_preview(user):
    (user.directory / "t.csv").write_bytes("größe,y\n1,2\n2,5\n4,7\n".encode("cp1252"))
    user.drop_file(user.directory / "t.csv")
    user.wait_for_import()
    assert "encoding windows-1252" in user.preview_text
