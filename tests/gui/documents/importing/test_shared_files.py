"""The shared input files, through the window."""

from core.workspace.initial_state import ModelOptions
from tests.core.data.readers.shared_cases import check_outcome, parametrize_cases


@parametrize_cases
def test_shared_case(case, user):
    # A basic case's message must be in the preview or the warning banner, and not only in a passing note.
    is_basic_case = case["path"].parent.name == "inputs"
    expected_text = case["expect"].get("message_names", "")
    user.window.files.open_document_or_import_table(
        case["path"], choices=ModelOptions(case["response"], tuple(case["predictors"]))
    )
    user.wait_for_import()
    messages = [user.message]
    if user.preview:
        messages.append(user.preview_text)
        assert "--" not in user.preview_text
        # After an invalid column name, the preview offers the default model instead.
        if user.preview.confirm_button.isEnabled() and not user.preview.import_result.usage_error:
            user.click_button("Open")
    if user.state.source.path != case["path"].resolve():
        check_outcome(case, None, None, " ".join(messages))
        assert not is_basic_case or expected_text in user.preview_text
        return
    assert not is_basic_case or expected_text in user.window.warning_banner.message_label.text()
    fit = user.window.store.snapshot.least_squares
    check_outcome(case, fit.n, fit.coefficients.tolist(), " ".join([*messages, *fit.warnings]))
