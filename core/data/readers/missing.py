"""Missing-value codes: those that the options name, and those that the file declares."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from core.data.readers.options import ReadOptions, split_column_and_missing_code
from core.data.readers.phrases import quote_and_truncate
from core.data.table import casefold_name
from core.util.text import format_count_with_noun, join_with_conjunction

_MAX_DECLARATION_LENGTH = 500
_KEYWORD = re.compile(
    r"(?i)missing|no[ _-]?(?:data|answer|response)|fill[ _]?value|not (?:available|applicable|measured)"
    r"|unknown|refused|don.t know|fehlend|fehlwert|fehlkennung|keine angabe|manquant|faltante|mancant"
)
_NUMBER = r"[-−]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_CODE = rf"""(?<![\w.+−-])["'“]?({_NUMBER}|[A-Z]{{1,4}}|x)["'”]?(?![\w%/]|[.-][0-9])"""
_CODE_LIST = rf"(?P<codes>{_CODE}(?:(?:,? or |,? and |, ?| / | ){_CODE}(?! ?=))*)"
# Matches the text before the keyword in “-9 = missing”, and the text after it in “missing values are -9”.
_CODES_BEFORE = re.compile(
    rf"{_CODE_LIST} *(?i:(?P<verb>=|means?|indicates?|denotes?|marks?|represents?|(?:stands? )?for)|is|:)"
    r"(?i: +(?:an?|the|that))? *$"
)
_CODES_AFTER = re.compile(
    r"(?i:^\w*(?:[ _](?:values?|data|codes?|flag))? +|[:=]\s*|\b(?:as|by|is|are|with|to) +(?:an? +)?)"
    + _CODE_LIST
)
_CODING_VERB = re.compile(
    r"(?i)code|written|marked|indicated|denoted|represented|shown|entered|recorded|set to"
)
_NINES = re.compile(r"9+\.?9*[789](?:\.0+)?")


@dataclass(frozen=True)
class ColumnMissingCodes:
    """The codes that apply to one column, as they were written."""

    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()


class MissingCodes:
    """Resolves the codes of each column, and counts the cells that they match."""

    def __init__(
        self,
        options: ReadOptions,
        descriptions: Mapping[str, str],
        remarks: Iterable[str],
        resolve_name: Callable[[str], str],
    ) -> None:
        """`descriptions` maps each column to its header text. `remarks` is the text around the table."""
        self._descriptions = descriptions
        # Keyed by column name; the empty key applies to every column.
        self._missing = _group_codes_by_column(options.missing, resolve_name)
        self._not_missing = _group_codes_by_column(options.not_missing, resolve_name)
        self._declared: dict[str, list[str]] = {}
        for remark in remarks:
            if codes := parse_missing_codes_declared_in_prose(remark):
                for name in _find_columns_mentioned_in_remark(remark, descriptions) or [""]:
                    self._declared.setdefault(name, []).extend(codes)
        self._cell_counts: dict[tuple[str, bool], dict[str, int]] = {}

    def resolve_codes_for_column(self, name: str) -> ColumnMissingCodes:
        """Return the codes of column `name`.

        An entry for the column overrides one for all columns, and any entry overrides a declaration.
        """
        missing = self._missing.get(name, [])
        not_missing = self._not_missing.get(name, [])
        missing = [*missing, *exclude_codes(self._missing.get("", []), not_missing)]
        not_missing = [*exclude_codes([*not_missing, *self._not_missing.get("", [])], missing)]
        declared = [*self._declared.get("", []), *self._declared.get(name, [])]
        declared += parse_missing_codes_declared_in_prose(self._descriptions[name])
        return ColumnMissingCodes(
            tuple(missing), tuple(not_missing), exclude_codes(declared, [*missing, *not_missing])
        )

    def record_matched_cell_count(self, name: str, code: str, cell_count: int, is_declared: bool) -> None:
        if cell_count:
            counts = self._cell_counts.setdefault((code, is_declared), {})
            counts[name] = counts.get(name, 0) + cell_count

    def list_numeric_codes_of_column(self, name: str) -> tuple[float, ...]:
        """Return the numeric codes that the options give for column `name`, or that matched a cell of it."""
        matched = (code for (code, _), counts in self._cell_counts.items() if name in counts)
        values = map(parse_code_as_float, (*self.resolve_codes_for_column(name).missing, *matched))
        return tuple(sorted(set(filter(math.isfinite, values))))

    def build_import_notes(self) -> list[str]:
        notes = [
            f"Took {quote_and_truncate(code)} as missing{', as the file declares,' * is_declared} in "
            f"{format_count_with_noun(sum(counts.values()), 'cell')} of "
            f"{join_with_conjunction([quote_and_truncate(name) for name in counts], 5)}."
            for (code, is_declared), counts in self._cell_counts.items()
        ]
        requested = [code for codes in self._missing.values() for code in codes]
        unmatched = exclude_codes(requested, [code for code, _ in self._cell_counts])
        return notes + [
            f"The missing-value code {quote_and_truncate(code)} matches no value." for code in unmatched
        ]


def parse_code_as_float(code: str) -> float:
    """Return the numeric value of `code`, or NaN if it is not a number."""
    try:
        return float(code.replace("−", "-").replace(",", "."))
    except ValueError:
        return math.nan


def format_numeric_code(value: float) -> str:
    return repr(value).removesuffix(".0")


def exclude_codes(codes: Iterable[str], excluded: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct `codes` that are not in `excluded`. Numeric codes are compared by value."""

    def get_code_comparison_key(code: str) -> float | str:
        return code if math.isnan(value := parse_code_as_float(code)) else value

    excluded_keys = set(map(get_code_comparison_key, excluded))
    return tuple(
        {key: code for code in codes if (key := get_code_comparison_key(code)) not in excluded_keys}.values()
    )


def format_cli_option_with_codes(option: str, column: str, codes: Iterable[str]) -> str:
    return shlex.join([option, *(f"{column}={code}" for code in codes)])


def parse_missing_codes_declared_in_prose(text: str) -> list[str]:
    codes = []
    for clause in re.split(r";|\. ", text[:_MAX_DECLARATION_LENGTH]) if _KEYWORD.search(text) else ():
        for keyword in _KEYWORD.finditer(clause):
            before, after = clause[: keyword.start()], clause[keyword.end() :]
            if match := _CODES_BEFORE.search(before):
                is_explicit = bool(match["verb"])
            elif match := _CODES_AFTER.search(after):
                is_explicit = bool(_CODING_VERB.search(after[: match.start("codes")]))
            else:
                continue
            # Without a verb, “Missing values: 3” is a count.
            codes += [
                code
                for code in re.findall(_CODE, match["codes"])
                if is_explicit
                or parse_code_as_float(code) < 0
                or parse_code_as_float(code) > 1e15
                or _NINES.fullmatch(code)
            ]
    return codes


def _group_codes_by_column(
    entries: Iterable[str], resolve_name: Callable[[str], str]
) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for column, code in map(split_column_and_missing_code, entries):
        codes.setdefault(column and resolve_name(column), []).append(code)
    return codes


def _find_columns_mentioned_in_remark(remark: str, names: Iterable[str]) -> list[str]:
    """Return the `names` that `remark` refers to: “income: -9 = missing”, “-9 means missing in income”."""
    text = casefold_name(remark)
    return [
        name
        for name in names
        if (key := casefold_name(name)) in text
        and re.search(
            rf"^\W*{re.escape(key)}\s*[:(]|\b(?:in|for|of|column|and|,)\W+{re.escape(key)}(?!\w)"
            r"(?=\W*$|\s*[,:;.()]|\W+(?:is|are|and|means|column)\b|\s+[-−0-9])",
            text,
        )
    ]
