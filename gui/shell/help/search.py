"""Incremental search for commands, pages, views and examples."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem

from core.workspace.examples import EXAMPLES
from gui.plotting.view_registry import VIEWS
from gui.shell.actions.target import ActionTarget, WindowAction
from gui.shell.help.derivation_terms import DERIVATION_TERMS, show_derivation_line
from gui.shell.help.synonyms import SYNONYMS, VISIBLE_VIEW_SYNONYMS
from gui.store.action import format_shortcut
from gui.store.commands import switch_to_layout
from gui.store.layouts import LAYOUTS, TABS, get_tab_of_layout, get_view_rects
from gui.store.store import Store
from gui.style import notation, theme
from gui.widgets.box_layouts import make_vbox
from gui.widgets.dialog import Dialog
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_tooltip

_VIEW_CATEGORY = "A view"
_NAVIGATION_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
# Stop words, which are removed from a query.
_STOP_WORDS = re.compile(r"\b(?:what|where|how|is|are|do|does|can|i|a|an|the|my|to|of|for)\b")


@dataclass(frozen=True)
class SearchEntry:
    # Searched but not displayed: “sigma” finds σ.
    name: str
    title: str
    category: str
    description: str
    handler: Callable[[], object]
    keys: str = ""
    disabled_reason: str = ""
    # Comma-separated synonyms.
    synonyms: str = ""


class SearchDialog(Dialog):
    def __init__(self, window: ActionTarget, actions: Iterable[WindowAction]) -> None:
        super().__init__(window.window(), "Search", QSize(640, 460))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._entries = [
            _with_synonyms(entry, window.store) for entry in _iter_search_entries(window, actions)
        ]
        self.results: list[SearchEntry] = []
        self.search_box = QLineEdit(placeholderText="Find a command, page, view or example")
        self.search_box.setAccessibleName("Search")
        set_tooltip(self.search_box, "Type a few letters, choose with the arrow keys, and press Enter")
        self.result_list = QTreeWidget(columnCount=3)
        self.result_list.setRootIsDecorated(False)
        self.result_list.setAccessibleName("What was found")
        self.result_list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.result_list.setStyleSheet("QTreeView::item { height: 26px; }")
        set_tooltip(self.result_list, "Click one to use it")
        header = self.result_list.header()
        header.hide()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 170)
        self.description_label = TextLabel(style=theme.CAPTION, wrap=True)
        self.description_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.description_label.setFixedHeight(50)
        self.setLayout(
            make_vbox(
                self.search_box, self.result_list, self.description_label, spacing=8, margins=(14, 14, 14, 8)
            )
        )
        self.search_box.textChanged.connect(self._update_results)
        self.result_list.currentItemChanged.connect(self._update_description)
        self.result_list.itemClicked.connect(self.accept)
        self._update_results("")

    @property
    def selected_entry(self) -> SearchEntry | None:
        row_index = self.result_list.currentIndex().row()
        return self.results[row_index] if 0 <= row_index < len(self.results) else None

    def accept(self) -> None:
        """Close the dialog and run the selected entry, unless it is disabled."""
        if (entry := self.selected_entry) and not entry.disabled_reason:
            super().accept()
            entry.handler()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Forward the Up, Down and page keys to the result list."""
        if event.key() in _NAVIGATION_KEYS:
            self.result_list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _update_results(self, query: str) -> None:
        self.result_list.clear()
        self.results = find_ranked_matches(self._entries, query)
        for entry in self.results:
            category = "Not available now" if entry.disabled_reason else entry.category
            item = QTreeWidgetItem(self.result_list, [entry.title, category, entry.keys])
            item.setData(
                0, Qt.ItemDataRole.AccessibleDescriptionRole, entry.disabled_reason or entry.description
            )
            for column_index in range(0 if entry.disabled_reason else 1, 3):
                item.setForeground(column_index, theme.to_qcolor(theme.current.muted))
        self.result_list.setCurrentIndex(self.result_list.model().index(0, 0))
        self._update_description()

    def _update_description(self) -> None:
        entry = self.selected_entry
        self.description_label.setText(
            entry.disabled_reason or entry.description if entry else "Nothing matches. Try fewer letters."
        )


def find_ranked_matches(entries: Iterable[SearchEntry], query: str) -> list[SearchEntry]:
    """Return the entries that have `query` as a synonym or contain all its words, ranked title matches
    first.
    """
    phrase, key = _normalize_text(query), _build_synonym_match_key(query)
    words = [_strip_plural(word) for word in _STOP_WORDS.sub("", phrase).split() or phrase.split()]

    def has_all_query_words(*fields: str) -> bool:
        searched_text = _normalize_text(" ".join(fields))
        # A single letter, as in “p value”, must match a whole word, unless it is last and may be a prefix.
        letters = {word for word in words[:-1] if len(word) == 1}
        return all(word in searched_text for word in words) and letters <= set(searched_text.split())

    def has_query_as_synonym(entry: SearchEntry) -> bool:
        return bool(key) and key in map(_build_synonym_match_key, entry.synonyms.split(","))

    def compute_relevance_sort_key(entry: SearchEntry) -> tuple[bool, ...]:
        title = _normalize_text(entry.title)
        criteria = (
            title == phrase,
            has_query_as_synonym(entry),
            title.startswith(phrase),
            has_all_query_words(title),
        )
        return (*criteria, has_all_query_words(title, entry.name), has_all_query_words(entry.synonyms))

    results = (
        entry
        for entry in entries
        if has_query_as_synonym(entry)
        or has_all_query_words(entry.name, entry.title, entry.category, entry.description, entry.synonyms)
    )
    return sorted(results, key=compute_relevance_sort_key, reverse=True) if words else list(entries)


def _normalize_text(text: str) -> str:
    """Return `text` case-folded and without punctuation."""
    return " ".join(re.findall(r"\w+", re.sub("['’]", "", text.casefold())))


def _strip_plural(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def _build_synonym_match_key(term: str) -> str:
    """Return a key that is equal for “p-value”, “P values” and “what is a pvalue?”."""
    return _strip_plural("".join(_STOP_WORDS.sub("", _normalize_text(term)).split()))


def _with_synonyms(entry: SearchEntry, store: Store) -> SearchEntry:
    is_visible_view = entry.category == _VIEW_CATEGORY and entry.name in get_view_rects(store.state)
    return replace(
        entry,
        synonyms=", ".join(
            [SYNONYMS.get(entry.name, entry.synonyms), *[VISIBLE_VIEW_SYNONYMS] * is_visible_view]
        ),
    )


def _iter_search_entries(window: ActionTarget, actions: Iterable[WindowAction]) -> Iterator[SearchEntry]:
    store = window.store
    for action in actions:
        command = window.commands[action.name]
        if action.menu:
            category, disabled_reason = (
                action.menu.replace("/", " › "),
                "" if command.isEnabled() else action.disabled_reason,
            )
            yield SearchEntry(
                action.name,
                action.text,
                category,
                action.tooltip,
                command.trigger,
                format_shortcut(action),
                disabled_reason,
            )
    for name, layout in LAYOUTS.items():
        if name not in TABS:  # Tabs are already listed as actions.
            yield SearchEntry(
                name,
                name,
                f"Page of {get_tab_of_layout(name)}",
                layout.tooltip,
                partial(switch_to_layout, store, name),
            )
    for name, spec in VIEWS.items():
        description, show_view = (
            notation.translate_to_current_notation(spec.description),
            partial(_show_view_maximized, store, name),
        )
        yield SearchEntry(
            name, spec.title, _VIEW_CATEGORY, description, show_view, synonyms=spec.search_terms
        )
    for term in DERIVATION_TERMS:
        show_line = partial(show_derivation_line, window, term.line_number)
        yield SearchEntry(
            "", term.title, "In the derivation", term.description, show_line, synonyms=term.synonyms
        )
    for name, example in EXAMPLES.items():
        yield SearchEntry(
            name, example.title, "An example", example.summary, partial(window.files.open_example, name)
        )


def _show_view_maximized(store: Store, view: str) -> None:
    """Maximise `view` over a page that contains it, so that Esc returns to that page."""
    current_layout, tiled_state = (
        store.state.display.layout,
        store.state.with_display(maximized_view="", table=False),
    )
    layout = next(
        (
            name
            for name in (current_layout, *LAYOUTS)
            if view in get_view_rects(tiled_state.with_display(layout=name))
        ),
        current_layout,
    )
    store.update_display(layout=layout, maximized_view=view, table=view == "table", editing=False)
