"""Regenerates resources/talks. Run it with: uv run python scripts/talks.py

Every statistic in a caption is computed here from the scene's own fit.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from core.data.generator import GeneratorParameters
from core.data.table import Column, Table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.noise import Noise
from core.estimators.fit.result import compute_weighted_residuals
from core.estimators.methods.method import Method, MethodKind
from core.io.project.document import save_document
from core.model.design import INTERCEPT, SIGMA
from core.workspace import changes, parameter_edits
from core.workspace.analysis import compute_least_squares, get_edited_table
from core.workspace.initial_state import (
    ModelOptions,
    create_example_state,
    create_textbook_state_showing_truth,
)
from core.workspace.options import (
    COLUMN_PREFIX,
    CONSTRAINT_TERMS,
    DERIVATION_LINE_COUNT,
    LANDSCAPE_IS_3D,
    LIFT_FRACTION,
    PLOT_IN_ROW_ORDER,
    POINTS_ONLY,
    PROFILE_PARAMETER,
    RESIDUAL_PLOT_AXIS,
    SAMPLE_COUNT,
    SHOW_BANDS,
    SHOW_SHORTEST_STEM,
    TIME_COLUMN,
)
from core.workspace.snapshot import build_snapshot
from core.workspace.state import Camera, Cue, Footer, Parameters, ResidualStyle, Scene, State
from core.workspace.talk.bundled import TALKS, get_talk_path

LINE_SLIDERS, THETA_SLIDERS = (INTERCEPT, "x"), (INTERCEPT, "x", SIGMA)
NEWEY_WEST = CovarianceOptions(CovarianceKind.NEWEY_WEST)


def hide_overlays(state: State) -> State:
    return state.with_display(density_curves=False, residuals=ResidualStyle.HIDDEN)


def make_generated_state(**parameters: object) -> State:
    return changes.with_generator_parameters(
        create_textbook_state_showing_truth(), GeneratorParameters(**parameters)
    ).with_display(truth=False)


def with_formula(state: State, formula: str) -> State:
    return replace(
        state, model=ModelOptions(formula=formula).build_model(get_edited_table(state)), guess=None
    )


def with_initial_guess(state: State) -> State:
    return replace(state, guess=parameter_edits.get_initial_guess(build_snapshot(state))).with_display(
        best_fit=False
    )


def iter_least_squares_scenes() -> Iterator[Scene]:
    start = create_example_state("textbook").with_display(best_fit=False)
    revealed = start.with_display(best_fit=True)
    yield Scene(
        hide_overlays(start).with_option(POINTS_ONLY, True),
        "Where would you draw the line?",
        "Forty points. Next brings a line: drag its round handles to where you think it belongs.",
        "Let the audience look at the points first. Then let them steer the line, by handles or sliders. "
        "Stop while it is still a little off: it carries on as far as the descent.",
        ("plane",),
        LINE_SLIDERS,
        (Cue.GUESS,),
    )
    yield Scene(
        hide_overlays(start),
        "How far off is it?",
        "Each vertical distance is a residual. Draw a square on each: the RSS is their total area.",
        "Ask why squares, and not lengths. Leave the question open: the next scenes answer it.",
        ("plane",),
        LINE_SLIDERS,
        (Cue.RESIDUALS, Cue.SQUARES),
        Footer.RSS,
        inherits_state=True,
    )
    yield Scene(
        start.with_display(residuals=ResidualStyle.HIDDEN),
        "Noise is part of the model",
        "At each x, y is drawn from a normal density centred on the line. σ is its width.",
        "The sweep widens and narrows σ. A narrow density is tall, because its area is always 1.",
        ("plane",),
        (SIGMA,),
        (Cue.SWEEP,),
        Footer.MODEL,
        inherits_state=True,
    )
    yield Scene(
        start.with_display(stems=False)
        .with_option(LIFT_FRACTION, 0.0)
        .with_option(SHOW_SHORTEST_STEM, False),
        "Stand the densities up",
        "Side by side they make one surface: the density of y, given x.",
        "Next tilts the scatter into 3D. Drag to look from another side, or press O to let it turn.",
        ("density",),
        THETA_SLIDERS,
        (Cue.LIFT,),
        inherits_state=True,
    )
    yield Scene(
        start.with_display(stems=False, slice_fraction=0.5, cameras={"density": Camera(24, 22)}),
        "Every slice is the same normal density",
        "Only its centre moves with x. Each slice has an area of 1.",
        "The surface is not one density over x and y. It is a density in y for each x.",
        ("density",),
        ("@slice",),
        (Cue.SWEEP,),
        inherits_state=True,
    )
    yield Scene(
        start.with_display(cameras={"density": Camera(52, 22, 1.1)}),
        "Make the stems as tall as you can",
        "The likelihood is the product of their heights. The NLL is minus its logarithm.",
        "Let the audience improve the guess, watching the NLL. One very short stem costs more than many "
        "fairly short ones. Next shows where the best fit is.",
        ("density",),
        THETA_SLIDERS,
        (Cue.REVEAL,),
        Footer.NLL,
        inherits_state=True,
    )

    def build_derivation_scene(first_line: int, last_line: int, title: str, notes: str) -> Scene:
        state = revealed.with_display(layout="Derivation").with_option(DERIVATION_LINE_COUNT, first_line)
        return Scene(
            state,
            title,
            "",
            notes,
            ("derivation",),
            (),
            (Cue.LINE,) * (last_line - first_line),
            inherits_state=True,
        )

    yield build_derivation_scene(
        1, 2, "The likelihood, written out", "The numbers are those of the audience's line."
    )
    yield build_derivation_scene(
        3, 4, "From a product to a sum", "A logarithm keeps the order, so it has the same best θ."
    )
    yield build_derivation_scene(
        4,
        5,
        "Why squares?",
        "This answers the second scene: the squares are the exponent of the normal density.",
    )
    yield Scene(
        # A low camera, across the valley. From above, a near-side guess appears lower than the minimum.
        hide_overlays(revealed)
        .with_display(layout="Landscape", cameras={"landscape": Camera(48, 6)})
        .with_option(LANDSCAPE_IS_3D, True),
        "Every line is a point on a bowl",
        "Its height is the NLL. Whatever σ is, the best line is at the bottom.",
        "Drag the line by its handles, or the marker over the bowl, and watch the other follow.",
        ("landscape", "plane"),
        inherits_state=True,
    )
    yield build_derivation_scene(
        6,
        9,
        "At the bottom, the gradient is zero",
        "That gives one linear equation for each coefficient. If you press F, the next scene starts "
        "from a line of its own. Ctrl+Z brings the audience's line back.",
    )
    yield Scene(
        revealed.with_display(layout="Descent", density_curves=False),
        "Two ways down",
        "Gradient descent crawls along this narrow valley. The normal equations jump.",
        "To descend from somewhere else, press R for a random guess first. The valley is narrow "
        "because x is not centred, which ties the intercept to the slope.",
        ("landscape", "descent"),
        (),
        (Cue.DESCEND, Cue.JUMP),
        inherits_state=True,
    )
    in_tens = with_columns(
        revealed,
        (
            replace(column, values=column.values / 10, unit="tens") if column.name == "x" else column
            for column in get_edited_table(revealed).columns
        ),
    )
    in_tens = replace(in_tens, guess=replace(revealed.guess, coefficients={INTERCEPT: 0.0, "x": 2.5}))
    yield Scene(
        in_tens.with_display(layout="Descent", density_curves=False),
        "Descent bounces from wall to wall",
        "The same points, with x counted in tens. The valley is wider, so each bounce can be seen.",
        "Each step heads straight downhill, which is across the valley more than along it. In the scene "
        "before, the bounces were too close together to tell apart. The jump does not mind the units.",
        ("landscape", "descent"),
        (),
        (Cue.DESCEND, Cue.JUMP),
    )
    best = build_snapshot(replace(revealed, guess=None)).best_fit_evaluation.parameters
    yield Scene(
        replace(revealed, guess=replace(best, sigma=1.5))
        .with_display(layout="Landscape")
        .with_option(PROFILE_PARAMETER, SIGMA),
        "σ has a best value too",
        "Too narrow, and far points become very unlikely. Too wide, and every stem is short.",
        "At the optimum, σ² is RSS / N. The familiar s² divides by N − 2 here: the next talk shows why.",
        ("profile", "plane"),
        (SIGMA,),
        (Cue.SWEEP, Cue.FIT),
    )


def iter_estimate_scenes() -> Iterator[Scene]:
    textbook = create_example_state("textbook")
    yield Scene(
        textbook.with_display(layout="Geometry", measurement=True),
        "The same fit, as a projection",
        "Y = Bx + Z. The sliders move Bx within a plane, and Z is shortest at a right angle to it.",
        "Here B is the design and x holds the coefficients. Y has one coordinate for each observation, "
        "but Y and the two columns of B span only three dimensions, so the picture is exact.",
        ("geometry",),
        LINE_SLIDERS,
        (Cue.FIT,),
    )
    # One seed in twenty puts the coverage outside its band, including the default seed.
    truth = hide_overlays(make_generated_state(seed=27)).with_display(truth=True)
    yield Scene(
        # With this seed, the four samples have the same axis limits.
        hide_overlays(make_generated_state(row_count=15, sigma=2.0, seed=52)).with_display(truth=True),
        "Another sample, another line",
        "The truth, which is dotted, is the same each time. The best fit is not.",
        "N draws further samples. The axes follow the data, so they may then change.",
        ("plane",),
        (),
        (Cue.RESAMPLE,) * 3,
        Footer.MODEL,
    )
    sampling = truth.with_display(layout="Samples")
    yield Scene(
        sampling.with_option(SAMPLE_COUNT, 0),
        "The estimates form a cloud",
        "Each sample gives one line, and one dot. Theory says that the ellipse holds 95% of them.",
        "The cloud leans, because a steeper line through the same data must start lower.",
        ("samples", "estimates"),
        (),
        (Cue.SAMPLE, Cue.SAMPLE, Cue.SAMPLES),
    )
    yield Scene(
        sampling.with_option(SAMPLE_COUNT, 10_000),
        "What the intervals promise",
        "About 95 intervals in 100 cover the truth. The maximum-likelihood σ² is biased low, and s² is not.",
        "A fitted line is closer to its own sample than the truth is. Dividing by N − 2 makes up for it.",
        ("coverage", "variance"),
    )
    # Few rows, so that one is influential. At the high end of a steep line, it can be dragged down the plot's
    # full height.
    steep = make_generated_state(row_count=12, intercept=-15.0, slopes=(1.5,), seed=12)
    x = get_edited_table(steep).get_column("x").values
    outlier_index = int(np.argmax(x))
    outlier_state = changes.with_edited_cells(
        steep, outlier_index, {"y": round(1.5 * float(x[outlier_index]) - 23, 1)}
    )
    outlier_state = outlier_state.with_display(density_curves=False, editing=True, truth=True)
    yield Scene(
        outlier_state,
        "One point strays",
        "Under Gaussian noise a residual costs its square, so the fit chases the outlier. Drag it down.",
        "Take it to the bottom, and the line leaves the dotted truth. Wherever you leave the point, it "
        "stays there for the next two scenes.",
        ("plane",),
        footer=Footer.MODEL,
    )
    yield Scene(
        replace(outlier_state, noise=Noise("laplace")),
        "Laplace noise resists",
        "A residual costs its absolute value. Which side the point is on matters, but not how far it is.",
        "This is least absolute deviations. It is to the median what least squares is to the mean.",
        ("plane",),
        footer=Footer.MODEL,
        inherits_state=True,
    )
    yield Scene(
        replace(outlier_state, noise=Noise("student-t")),
        "Student-t noise all but ignores it",
        "Heavy tails expect a wild point now and then. The further it goes, the less it pulls.",
        "This is still maximum likelihood. Choosing a loss is choosing a noise.",
        ("plane",),
        footer=Footer.MODEL,
        inherits_state=True,
    )
    curved = make_generated_state(row_count=30, curvature=0.8, seed=16)
    yield Scene(
        with_formula(curved, "y ~ poly(x, 2)"),
        "Linear means linear in β",
        "Add x² as a column, and the same machinery curves the density surface.",
        "Up and Down change the degree. At 1 the surface is straight, and has to be much wider.",
        ("density",),
        ("@degree",),
        footer=Footer.MODEL,
    )
    for degree, title, caption in (
        (2, "Enough curvature", "Training error always falls with the degree. Held-out error does not."),
        (
            12,
            "Overfitting",
            "This curve follows the noise. Fitted without the ringed points, it can predict them badly.",
        ),
    ):
        yield Scene(
            hide_overlays(with_formula(curved, f"y ~ poly(x, {degree})")).with_display(layout="Models"),
            title,
            caption,
            "The ringed points are one of the ten folds. Each fold is predicted by a fit that never saw it.",
            ("plane", "complexity"),
            ("@degree",),
        )


def iter_multiple_regression_scenes() -> Iterator[Scene]:
    cars = create_example_state("mtcars")
    yield Scene(
        with_initial_guess(cars),
        "Two predictors make a plane",
        "Fuel economy, from weight and power. Tilt the plane until the residuals are small.",
        "Ask for the sign of each slope first. Tab takes the next slider.",
        ("plane",),
        (INTERCEPT, "wt", "hp"),
        (Cue.REVEAL, Cue.FIT),
        Footer.MODEL,
    )
    yield Scene(
        with_formula(cars, "mpg ~ wt*hp"),
        "A cross term twists it",
        "Now the slope along weight depends on the power. The model is still linear in β.",
        "Each line across the sheet, at one weight or at one power, is still straight.",
        ("plane",),
        footer=Footer.MODEL,
        auto_rotates=True,
    )
    yield Scene(
        create_example_state("boston"),
        "Thirteen make a hyperplane",
        "Boston's home values, two predictors at a time. The other eleven are held at their means.",
        "Choose other predictors above the picture. "
        + create_example_state("boston").source.description.split("\n\n")[1],
        ("plane",),
        ("lstat", "rm"),
    )

    def make_correlated_state(correlation: float) -> State:
        # Small slopes, so that the likelihood's valley passes through the prior rather than past its edge.
        return make_generated_state(slopes=(0.2, 0.12), correlation=correlation).with_display(
            layout="Collinearity"
        )

    yield Scene(
        make_correlated_state(0.0),
        "Unrelated predictors: a round bowl",
        "The points cover the floor, so they hold the plane steady.",
        "The faint planes are fits that other samples could have given.",
        ("trough", "wobble"),
        ("@correlation",),
    )
    yield Scene(
        make_correlated_state(0.98),
        "Correlated: the bowl stretches",
        "Seen from above, the points lie near one line. The plane wobbles about it.",
        "The sum of the slopes is still well known. Their difference is not.",
        ("trough", "wobble"),
        ("@correlation",),
    )
    yield Scene(
        make_correlated_state(1.0),
        "Equal: XᵀX has no inverse",
        "A whole line of answers has the same RSS. The data cannot choose among them.",
        "During the sweep both slopes change, and the RSS does not.",
        ("trough", "wobble"),
        ("@walk", "x1", "x2"),
        (Cue.SWEEP,),
        Footer.RSS,
    )
    ridge = replace(make_correlated_state(1.0), method=Method(MethodKind.RIDGE, 1.0)).with_display(
        layout="Bayes"
    )
    yield Scene(
        ridge,
        "A prior turns the trough into a bowl",
        "Believe that slopes are small. The posterior then has one peak, and that is the ridge fit.",
        "A narrower prior is a larger penalty: λ is σ² over the prior's variance.",
        ("beliefs",),
        ("@method",),
        (Cue.SWEEP,),
    )
    diabetes = create_example_state("diabetes")

    def make_method_state(kind: MethodKind, layout: str, state: State = diabetes) -> State:
        return replace(state, method=Method(kind)).with_display(layout=layout)

    yield Scene(
        make_method_state(MethodKind.RIDGE, "Shrinkage"),
        "Ridge pulls the slopes towards 0",
        "Ten measurements of diabetes. Cross-validation chooses the penalty.",
        "It shrinks their sum of squares, so one slope may grow or change its sign on the way. "
        "The predictors are standardised first, or the penalty would depend on their units.",
        ("paths", "penalty-error"),
        ("@method",),
        (Cue.SWEEP,),
    )
    yield Scene(
        make_method_state(MethodKind.LASSO, "Shrinkage")
        .with_option(CONSTRAINT_TERMS[0], "bp")
        .with_option(CONSTRAINT_TERMS[1], "age"),
        "The lasso sets some to zero",
        "Its constraint has corners, and the contours tend to touch it at one.",
        "Raise the penalty, and the terms drop out one after another.",
        ("paths", "constraint"),
        ("@method",),
        (Cue.SWEEP,),
    )
    yield Scene(
        make_method_state(MethodKind.SUBSET, "Subsets"),
        "Or choose the terms outright",
        "The best subset of each size. Past a few terms, more do not predict better.",
        "The choice is made again within each fold. Otherwise the held-out error would flatter it.",
        ("subset-map", "subset-error"),
    )
    yield Scene(
        make_method_state(MethodKind.PLS, "Components", create_example_state("gasoline")),
        "More predictors than observations",
        "Octane, from 401 wavelengths in 60 samples. Partial least squares needs a few mixtures of them.",
        "Least squares could fit these observations exactly, in endless ways.",
        ("component-error",),
        ("@method",),
    )


def with_columns(state: State, columns: Iterable[Column]) -> State:
    return replace(
        state, source=replace(state.source, data=Table(get_edited_table(state).name, tuple(columns)))
    )


def rename_columns(state: State, **names: str) -> State:
    return with_columns(
        state,
        (
            replace(column, name=names.get(column.name, column.name))
            for column in get_edited_table(state).columns
        ),
    )


def format_slope_interval(state: State) -> tuple[str, str, str]:
    fit = compute_least_squares(state)
    low, high = fit.confidence_intervals(
        standard_errors=compute_covariance(fit, state.covariance_options).standard_errors
    )[1]
    return tuple(f"{value:.2f}" for value in (fit.coefficients[1], low, high))


def iter_signal_scenes() -> Iterator[Scene]:
    scans = replace(create_example_state("fmri"), covariance_options=NEWEY_WEST).with_display(
        measurement=True, density_curves=False
    )
    scans = rename_columns(scans, time_s="seconds", cort1="measurement").with_option(TIME_COLUMN, "seconds")
    scans = with_formula(scans, "measurement ~ stimulus_hrf")
    yield Scene(
        scans.with_option(PLOT_IN_ROW_ORDER, True).with_option(POINTS_ONLY, True),
        "A signal, in noise",
        "One patch of cortex, scanned every 2 seconds. A stimulus is on for 32 seconds, then off for 32.",
        "Ask the audience to count the cycles. There are four. " + scans.source.description.split("\n\n")[-1],
        ("plane",),
    )
    blocks = with_formula(scans, "measurement ~ stimulus")
    yield Scene(
        blocks.with_option(PLOT_IN_ROW_ORDER, True),
        "A first model: on or off",
        "In Y = Bx + Z, B holds what we did and x is the brain's response. "
        f"This explains {compute_least_squares(blocks).r_squared:.0%} of the variation.",
        "The largest residuals come just after each switch, because blood flow lags the stimulus.",
        ("plane",),
        footer=Footer.MODEL,
    )
    yield Scene(
        with_initial_guess(scans).with_option(PLOT_IN_ROW_ORDER, True),
        "A better B: allow for the delay",
        "The stimulus, smoothed as blood flow would smooth it. How strong is the response?",
        f"Let the audience set x₁. This column explains {compute_least_squares(scans).r_squared:.0%} of the "
        f"variation. "
        "It is derived from the stimulus by a standard response curve, and is not measured.",
        ("plane",),
        (INTERCEPT, "stimulus_hrf"),
        (Cue.REVEAL,),
        Footer.RSS,
    )
    # A fixed guess: a flat one has zero norm here, and one with only x₁ changed is parallel to Bx̂.
    off_axis_guess = Parameters(
        {INTERCEPT: Fraction("-0.42"), "stimulus_hrf": Fraction("0.45")},
        with_initial_guess(scans).guess.sigma,
    )
    yield Scene(
        replace(scans, guess=off_axis_guess).with_display(
            layout="Geometry", cameras={"geometry": Camera(75, 30)}
        ),
        "Maximum likelihood makes Z shortest",
        "With Gaussian noise, that is at the right angle: Bx is the projection of Y.",
        "Y has 128 coordinates, one for each scan. Lengths and angles in the picture are true.",
        ("geometry",),
        (INTERCEPT, "stimulus_hrf"),
        (Cue.FIT,),
    )
    fit_residuals = compute_weighted_residuals(
        compute_least_squares(scans).design, compute_least_squares(scans).conditioned_coefficients
    )
    lagged_residuals = Column("Residual of the scan before", np.append(np.nan, fit_residuals[:-1]))
    yield Scene(
        with_columns(scans, (*get_edited_table(scans).columns, lagged_residuals))
        .with_display(layout="Diagnose")
        .with_option(RESIDUAL_PLOT_AXIS, COLUMN_PREFIX + lagged_residuals.name),
        "The noise is autocorrelated",
        f"Each residual follows the last (correlation "
        f"{np.corrcoef(fit_residuals[1:], fit_residuals[:-1])[0, 1]:.2f}), "
        "so the usual standard errors do not hold.",
        "With no autocorrelation the trend would be level. The first scan has none before it. "
        "Newey–West errors allow for it. They change the intervals, and leave the estimates as they are.",
        ("residual-plot",),
    )
    estimate, low, high = format_slope_interval(scans)
    yield Scene(
        scans.with_option(PLOT_IN_ROW_ORDER, True),
        "The signal, recovered",
        f"The response is {estimate}. Its 95% interval, by Newey–West, is {low} to {high}.",
        "The classical interval would be {1} to {2}.".format(
            *format_slope_interval(replace(scans, covariance_options=CovarianceOptions()))
        ),
        ("plane",),
        footer=Footer.MODEL,
    )


def iter_market_beta_scenes() -> Iterator[Scene]:
    months = replace(create_example_state("stocks"), covariance_options=NEWEY_WEST).with_display(
        density_curves=False
    )
    months = with_formula(rename_columns(months, rfood="food", rmrf="market"), "food ~ market")
    rows = np.arange(get_edited_table(months).row_count)
    is_later = rows >= 12 * (1993 - 1960)
    early = changes.with_rows_excluded(months, rows[is_later])
    later = changes.with_rows_excluded(months, rows[~is_later])
    sliders = (INTERCEPT, "market")
    yield Scene(
        hide_overlays(with_initial_guess(early)),
        "When the market moves 1%, what does food do?",
        "Monthly excess returns, 1960 to 1992. The hollow points, 1993 to 2002, are held out.",
        "The slope is what finance calls beta, and the intercept is alpha. Ask for a guess. The returns "
        "are those of a portfolio of the food industry's stocks. "
        + months.source.description.split("\n\n")[-1],
        ("plane",),
        sliders,
        (Cue.REVEAL, Cue.FIT),
        Footer.MODEL,
    )
    estimate, low, high = format_slope_interval(early)
    yield Scene(
        hide_overlays(early).with_option(SHOW_BANDS, True),
        f"Its beta is {estimate}",
        f"The 95% interval is {low} to {high}. It is Newey–West's, which allows for autocorrelation.",
        "The narrow band is for the mean. The wide one is for a single month.",
        ("plane",),
        footer=Footer.MODEL,
    )
    yield Scene(
        early.with_display(layout="Diagnose"),
        "Is the noise Gaussian?",
        "Nearly, in the middle. Extreme months are more common than a normal density allows.",
        "Heavy tails leave the slope unbiased. They do make an interval for one month too hopeful.",
        ("qq", "residuals"),
    )
    old_fit = build_snapshot(early).best_fit_evaluation.parameters
    yield Scene(
        hide_overlays(replace(later, guess=old_fit)).with_display(best_fit=False),
        "Ten years that the fit never saw",
        "Now the solid points are 1993 to 2002, and the line is the old one. Does it still hold?",
        f"It does not. On these years the best slope is {format_slope_interval(later)[0]}.",
        ("plane",),
        sliders,
        (Cue.REVEAL,),
        Footer.RSS,
    )
    estimate, low, high = format_slope_interval(later)
    yield Scene(
        hide_overlays(later).with_option(SHOW_BANDS, True),
        f"Beta had fallen to {estimate}",
        f"Its 95% interval is {low} to {high}. An interval covers noise, not a world that changes.",
        "This is why later dates are held out. Months held out at random would have hidden the change.",
        ("plane",),
        footer=Footer.MODEL,
    )


SCENE_BUILDERS = dict(
    zip(
        TALKS,
        (
            iter_least_squares_scenes,
            iter_estimate_scenes,
            iter_multiple_regression_scenes,
            iter_signal_scenes,
            iter_market_beta_scenes,
        ),
        strict=True,
    )
)

if __name__ == "__main__":
    for name, iter_scenes in SCENE_BUILDERS.items():
        scenes = tuple(iter_scenes())
        get_talk_path(name).parent.mkdir(exist_ok=True)
        save_document(replace(scenes[0].state, scenes=scenes), get_talk_path(name))
        print(f"{get_talk_path(name).name}: {len(scenes)} scenes")
