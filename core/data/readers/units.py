"""Distinguishes units of measurement from other short words."""

import re

_SYMBOL = (
    "[pnµμumcdhkMGT]?(?:m|g|s|l|L|N|Pa|J|W|Wh|V|A|Hz|mol|M|bar|eV|Ω|ohm|B|cal|S)|[°º] ?[CFK]?|[KCFht%‰℃]"
    "|(?i:deg ?[CF]?|degrees?|rad|secs?|seconds?|mins?|minutes?|hrs?|hours?|days?|weeks?|months?|yrs?|years?"
    "|in|inch|inches|ft|feet|yd|mi|miles?|lbs?|oz|gal|mph|mpg|kph|rpm|bpm|hp|psi|atm|mmHg|pp[mb]|dB|ha|cc"
    "|met(?:er|re)s?|grams?|tons?|tonnes?|lit(?:er|re)s?|percent|pct|pcs|counts?|units?|a\\.u\\."
    "|usd|eur|gbp|dollars?|euros?)|k?[$€£¥]"
)
_FACTOR = rf"(?:{_SYMBOL})(?:\^?-?[1-4]|[⁻¹²³]+)?"
_UNIT = re.compile(rf"(?:{_FACTOR}|1(?=/))(?:[/·* ]{_FACTOR})*")
_BRACKETED = re.compile(r"\((.*)\)|\[(.*)\]")


def is_measurement_unit(text: str) -> bool:
    return len(text) < 40 and bool(_UNIT.fullmatch(text) or _BRACKETED.fullmatch(text))


def strip_brackets(text: str) -> str:
    return text[1:-1].strip() if _BRACKETED.fullmatch(text) else text
