"""The list of terms that a control edits: those of the mean, or those of log σ."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from core.model.design import Design
from core.model.spec import Model
from core.workspace.snapshot import Snapshot
from gui.store.commands import make_state_edit_from_model_edit
from gui.store.store import Edit, Store


@dataclass(frozen=True)
class TermList:
    """Presents either list as the `terms` of a `Model`, so that the same edits apply to both."""

    store: Store
    is_scale: bool = False

    @property
    def model(self) -> Model:
        model = self.store.state.model
        return model.scale_model if self.is_scale else model

    @property
    def design(self) -> Design | None:
        """The displayed fit's design of these terms, if it has one."""
        if not isinstance(snapshot := self.store.snapshot, Snapshot):
            return None
        design = snapshot.least_squares.design
        return design.scale_design if self.is_scale else design

    def make_state_edit(self, edit: Callable[[Model], Model]) -> Edit:
        def edit_scale_terms(model: Model) -> Model:
            return replace(model, scale_terms=edit(model.scale_model).terms)

        return make_state_edit_from_model_edit(self.store, edit_scale_terms if self.is_scale else edit)

    def apply_edit(self, edit: Callable[[Model], Model], name: str) -> None:
        self.store.apply_edit(self.make_state_edit(edit), f"{name} (σ)" if self.is_scale else name)
