"""Command-line parsers, and conversion of parsed options to model choices and read options."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from core.data.readers.options import ReadOptions
from core.data.table import ColumnKind
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.estimators.fit.noise import GAUSSIAN, NOISE_FAMILIES, Noise
from core.estimators.methods.method import ESTIMATORS, OLS, Method, list_regularized_methods
from core.io.project.optional_content import OptionalContent
from core.util.errors import InputError
from core.util.text import join_with_conjunction, parse_number
from core.workspace.examples import EXAMPLES
from core.workspace.initial_state import ModelOptions

COMMANDS = {
    "fit": "Print the maximum-likelihood fit.",
    "render": "Draw a view, a layout or a talk to a PNG, SVG, PDF or GIF file. It needs no display.",
    "export": "Write the coefficients, the equation, the fitted data, a script, or a copy to share.",
}
_GUI_DESCRIPTION = (
    "Linear regression as maximum likelihood. This opens the window; "
    "“plumbline fit” prints a fit, and “plumbline render” draws a view to a file."
)
_IMAGE_SIDE_RANGE = range(200, 8001)
_DOCUMENT_OPTIONS = {
    *("file", "json", "checks", "present", "renderer", "theme", "layout"),
    *("view", "scene", "animate", "slider", "sides", "row_labels", "output", "x_range", "y_range"),
    *("what", "guess", "keep"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise InputError with `message`, instead of printing the usage and exiting."""
        raise InputError(f"{message} (see “{self.prog} --help”)")


class _SizeAction(argparse.Action):
    """Parse `--size` as an image size if it contains an x, otherwise as the method's size."""

    def __call__(self, parser: object, namespace: object, text: object, option: object = None) -> None:
        attribute, parse = (
            ("sides", _parse_image_size)
            if re.search("[x×X]", str(text))
            else ("size", _parse_non_negative_integer)
        )
        try:
            setattr(namespace, attribute, parse(str(text)))
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None


def reject_options_invalid_for_project_file(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    """Raise InputError if `arguments` has an option that conflicts with a .plumb file.

    The file has its own data and model, so an option given at its default value is rejected too.
    """
    empty_namespace = argparse.Namespace(**dict.fromkeys(vars(parser.parse_args(arguments))))
    explicit_options = vars(parser.parse_args(arguments, empty_namespace))
    names = [
        f"--{name.replace('_', '-')}"
        for name in explicit_options
        if explicit_options[name] is not None and name not in _DOCUMENT_OPTIONS
    ]
    if names:
        raise InputError(
            f"A .plumb file holds its own data and model, "
            f"so it does not go with {join_with_conjunction(names)}. "
            "Change them in the window, and save."
        )


def build_model_options(options: argparse.Namespace) -> ModelOptions:
    """Return the `ModelOptions` in the parsed `options`. Raise InputError if two options conflict."""
    predictors = options.predictors and tuple(options.predictors)
    if options.lag is not None and options.errors != CovarianceKind.NEWEY_WEST:
        raise InputError("--lag goes with --errors newey-west.")
    if options.cluster is not None and options.errors != CovarianceKind.CLUSTER:
        raise InputError("--cluster goes with --errors cluster.")
    if options.cluster is None and options.errors == CovarianceKind.CLUSTER:
        raise InputError("--errors cluster needs --cluster COL, the column that identifies the groups.")
    if options.df is not None and not NOISE_FAMILIES[options.noise].has_df:
        raise InputError(f"--df goes with --noise {_format_family_names_that_accept_df()}.")
    noise = Noise(options.noise, GAUSSIAN.df if options.df is None else options.df)
    if _has_robust_errors(options) and not noise.is_gaussian:
        raise InputError(
            f"--errors {options.errors} is for least squares, and does not go with --noise {noise.kind}."
        )
    return ModelOptions(
        options.response,
        predictors,
        options.degree,
        not options.no_intercept,
        options.formula,
        options.weights,
        options.errors and CovarianceOptions(CovarianceKind(options.errors), options.lag, options.cluster),
        tuple(options.hold),
        noise,
        getattr(options, "layout", None),
        _build_estimation_method(options),
        folds=options.folds,
        scale_formula=options.scale_formula,
    )


def build_read_options(options: argparse.Namespace) -> ReadOptions:
    names = ("sheet", "header_row", "separator", "decimal", "encoding", "date_order")
    list_options = ReadOptions(
        types=tuple(options.type), missing=tuple(options.missing), not_missing=tuple(options.not_missing)
    )
    return replace(list_options, **{name: getattr(options, name) for name in names})


def _format_family_names_that_accept_df() -> str:
    return " or ".join(kind for kind, family in NOISE_FAMILIES.items() if family.has_df)


def _has_robust_errors(options: argparse.Namespace) -> bool:
    return options.errors not in (None, CovarianceKind.CLASSICAL)


def _format_regularized_method_names(is_penalized: bool) -> str:
    """Return the values of `--method` that take a penalty, or else those that take a size."""
    kinds = [method.kind for method in list_regularized_methods() if method.is_penalized == is_penalized]
    return join_with_conjunction(kinds, conjunction="or")


def _build_estimation_method(options: argparse.Namespace) -> Method:
    method = Method(options.method)
    if options.penalty is not None and not method.is_penalized:
        raise InputError(
            f"--penalty goes with --method {_format_regularized_method_names(is_penalized=True)}, "
            f"not {method.kind}."
        )
    if options.size is not None and (method.is_penalized or method.is_ols):
        image_size_hint = " A picture's size is like 1280x720." * hasattr(options, "sides")
        raise InputError(
            f"--size K goes with --method {_format_regularized_method_names(is_penalized=False)}, "
            f"not {method.kind}.{image_size_hint}"
        )
    conflicts = {
        f"--noise {options.noise}: it assumes Gaussian noise": options.noise != GAUSSIAN.kind,
        f"--errors {options.errors}: it has no standard errors": _has_robust_errors(options),
        "--hold: it chooses every coefficient itself": options.hold,
        "--no-intercept: it centres the predictors": options.no_intercept,
    }
    for conflict, is_given in conflicts.items():
        if is_given and not method.is_ols:
            raise InputError(f"--method {method.kind} does not go with {conflict}.")
    return replace(method, hyperparameter=options.penalty if method.is_penalized else options.size)


def build_parser(command: str, layouts: Sequence[str], views: Sequence[str]) -> argparse.ArgumentParser:
    """Build the parser of `command`. Only the window and `render` use `layouts` and `views`."""
    parser = _Parser(f"plumbline {command}".strip(), description=COMMANDS.get(command, _GUI_DESCRIPTION))
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="text, a workbook, Parquet, SPSS, Stata or SAS, compressed or not; or .plumb",
    )
    parser.add_argument("--example", metavar="NAME", help=f"one of {', '.join(EXAMPLES)}")
    if command == "fit":
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        parser.add_argument("--checks", action="store_true", help="add the verdict on each assumption")
    elif command == "export":
        parser.add_argument(
            "-o",
            "--output",
            required=True,
            type=Path,
            metavar="OUT",
            help=".csv, .md, .tex, .py, .R or .plumb",
        )
        parser.add_argument("--what", choices=["table", "equation", "data"], help="(default: table)")
        parser.add_argument("--guess", action="store_true", help="report the saved guess, not the best fit")
        parser.add_argument(
            "--keep",
            choices=[content.value for content in OptionalContent],
            nargs="+",
            action="extend",
            help="for a .plumb copy: keep unused columns, row labels, excluded rows or speaker's notes",
        )
    else:
        parser.add_argument(
            "--renderer", choices=["gl", "painter"], help="for 3D (default: gl on a graphics card)"
        )
        parser.add_argument("--layout", type=str.title, choices=layouts, help="the views to start with")
        default_theme = "light" if command else "the system's"
        parser.add_argument("--theme", choices=["light", "dark"], help=f"(default: {default_theme})")
    if command == "render":
        parser.add_argument("--view", help=f"layout (the default), window, talk, {', '.join(views)}")
        parser.add_argument(
            "--scene", type=_parse_non_negative_integer, metavar="N", help="of a .plumb file, counted from 1"
        )
        parser.add_argument(
            "--animate", type=str.lower, choices=["sweep", "fit", "orbit"], help="for a GIF (default: sweep)"
        )
        parser.add_argument("--slider", metavar="TERM", help="what a sweep moves (default: the first slope)")
        for name in "xy":
            parser.add_argument(
                f"--{name}-range",
                nargs=2,
                metavar=("LO", "HI"),
                help=f"limits of the {name} axis: numbers or dates",
            )
        parser.add_argument("--row-labels", action="store_true", help="name rows by label, not by number")
        parser.set_defaults(sides=(1280, 720))
        parser.add_argument(
            "-o", "--output", required=True, type=Path, metavar="OUT", help=".png, .svg, .pdf or .gif"
        )
    if not command:
        parser.add_argument("--present", action="store_true", help="start the talk in a .plumb file")

    model_group = parser.add_argument_group("model options")
    model_group.add_argument("--response", metavar="COL", help="(default: the last numeric column)")
    model_group.add_argument(
        "--predictors", nargs="+", metavar="COL", help="(default: the other numeric columns)"
    )
    model_group.add_argument(
        "--degree", type=int, metavar="D", help="use each predictor's powers from 1 to D"
    )
    model_group.add_argument("--no-intercept", action="store_true", help="fit through the origin")

    model_group.add_argument(
        "--formula", help='the whole model, as in R: "mpg ~ wt*hp + log(qsec) + factor(cyl)"'
    )
    model_group.add_argument(
        "--weights", metavar="COL", help="observation i has noise sigma/sqrt(w); also arithmetic, as 1/x^2"
    )
    model_group.add_argument(
        "--scale-formula", metavar="TERMS", help='let log(sigma) have terms of its own: "~ log(income)"'
    )

    model_group.add_argument(
        "--noise",
        type=str.lower,
        choices=list(NOISE_FAMILIES),
        default=GAUSSIAN.kind,
        help="laplace and student-t resist outliers (default: gaussian)",
    )
    model_group.add_argument(
        "--df", type=float, help=f"for {_format_family_names_that_accept_df()} (default: {GAUSSIAN.df:g})"
    )

    method_group = parser.add_argument_group(
        "method options (with no penalty or size, cross-validation chooses)"
    )
    method_group.add_argument(
        "--method",
        type=str.lower,
        choices=list(ESTIMATORS),
        default=str(OLS.kind),
        help="shrink the slopes, select terms, or regress on components (default: ols)",
    )
    method_group.add_argument(
        "--penalty", type=_parse_number_argument, metavar="LAMBDA", help="for ridge and lasso"
    )
    method_group.add_argument(
        "--folds",
        metavar="HOW",
        help="random, contiguous, or a column whose groups are held out whole "
        "(default: auto, which respects duplicates, groups and time)",
    )
    size_help = "the terms of subset, or the components of pcr and pls"
    if command == "render":
        size_help = f"K: {size_help}. WxH: the picture (default: 1280x720). Give it twice for both"
        method_group.add_argument("--size", action=_SizeAction, metavar="K|WxH", help=size_help)
    else:
        method_group.add_argument("--size", type=_parse_non_negative_integer, metavar="K", help=size_help)

    inference_group = parser.add_argument_group("inference options")
    inference_group.add_argument(
        "--errors",
        type=str.lower,
        choices=[kind.value for kind in CovarianceKind],
        help="hc1 and hc3 allow for non-constant variance, newey-west for autocorrelation too, "
        "and cluster for correlation within groups "
        "(default: classical, save for the examples that are series)",
    )
    inference_group.add_argument("--cluster", metavar="COL", help="for cluster: the column of the groups")
    inference_group.add_argument(
        "--lag",
        type=_parse_non_negative_integer,
        metavar="L",
        help="for newey-west (default: 4 (N/100)^(2/9))",
    )
    inference_group.add_argument(
        "--hold",
        type=_parse_fixed_coefficient,
        nargs="+",
        action="extend",
        default=[],
        metavar="TERM=VALUE",
        help="hold a coefficient at a value, fit the rest, and test it against the free fit",
    )

    reading_group = parser.add_argument_group("reading options (each is detected from the file unless given)")
    reading_group.add_argument("--sheet", metavar="NAME")
    reading_group.add_argument("--header-row", type=int, metavar="N", help="counted from 1; 0 for no header")
    reading_group.add_argument(
        "--separator", metavar="SEP", help="a character, or tab, space, comma or semicolon"
    )
    reading_group.add_argument("--decimal", metavar="MARK", help="point or comma")
    reading_group.add_argument("--encoding", metavar="NAME")
    reading_group.add_argument("--date-order", metavar="dmy|mdy")
    reading_group.add_argument(
        "--type",
        type=_parse_column_type,
        action="append",
        default=[],
        metavar="COL=TYPE",
        help=", ".join(ColumnKind),
    )
    for option, description in (
        ("--missing", "missing-value codes, such as -999; COL=VALUE for one column"),
        ("--not-missing", "real values that look like such codes; COL=VALUE for one column"),
    ):
        reading_group.add_argument(
            option, nargs="+", action="extend", default=[], metavar="VALUE", help=description
        )
    return parser


def _parse_image_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})[x×X](\d{1,6})", text)
    if not match or int(match[1]) not in _IMAGE_SIDE_RANGE or int(match[2]) not in _IMAGE_SIDE_RANGE:
        raise argparse.ArgumentTypeError(
            f"“{text}” is not WxH, such as 1280x720, with sides from 200 to 8000"
        )
    return int(match[1]), int(match[2])


def _parse_non_negative_integer(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", text):
        raise argparse.ArgumentTypeError(f"“{text}” is not an integer, 0 or more")
    return int(text)


def _parse_fixed_coefficient(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"“{text}” is not TERM=VALUE, as in wt=-3")
    return name, _parse_number_argument(value)


def _parse_number_argument(text: str) -> float:
    try:
        return parse_number(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parse_column_type(text: str) -> tuple[str, ColumnKind]:
    name, equals, kind = text.rpartition("=")
    if not equals or kind.lower() not in list(ColumnKind):
        raise argparse.ArgumentTypeError(f"“{text}” is not COL=TYPE, with one of {', '.join(ColumnKind)}")
    return name, ColumnKind(kind.lower())
