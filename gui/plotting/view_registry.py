"""The registry of views. It imports none of them, so that start-up loads only the visible ones."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gui.plotting.card import Card


@dataclass(frozen=True)
class ViewSpec:
    # The value of `--view`, which saved files store too.
    name: str
    # "module:Class".
    import_path: str
    # It begins with the class's `heading`.
    title: str
    # What is drawn, how to read it and what can be dragged, in the notation y = βᵀx + ε.
    description: str
    # Synonyms for the command search, separated by commas.
    search_terms: str = ""

    @property
    def module_name(self) -> str:
        return self.import_path.partition(":")[0]

    def import_view_class(self) -> type[Card]:
        return resolve_name(self.import_path)


_SPECS = (
    ViewSpec(
        "density",
        "gui.views.overview.density:DensityView",
        "Conditional density",
        "The surface is p(y | x, θ): at each x, the density of y under the model. A stem "
        "rises from each observation to it, and the likelihood is the product of their heights. Move the "
        "sliders to raise that product, and drag the picture to turn it.",
    ),
    ViewSpec(
        "plane",
        "gui.views.overview.hyperplane:HyperplaneView",
        "Data and lines",
        "The points are the observations, and the blue line or plane is the best fit. Move a slider, or "
        "drag a line by its handles, and your guess appears in orange. A residual is the vertical gap from "
        "a point to the solid line or plane. Colour by, in the options, takes any column.",
        search_terms="scatter plot, scatterplot, regression line, line of best fit, trend line, colour by",
    ),
    ViewSpec(
        "residuals",
        "gui.views.overview.histogram:HistogramView",
        "Histogram of residuals",
        "The bars are a histogram of the residuals y − ŷ under the sliders. The curve is the noise that the "
        "model assumes, and if the model is right the bars settle under it. Beside a guess, the best fit’s "
        "histogram is in outline.",
    ),
    ViewSpec(
        "table",
        "gui.views.table.card:TableCard",
        "Table",
        "Each line is a row of the data, with its fitted value and residual under the sliders’ model. Click "
        "a heading to sort, and double-click a cell to change it. Select rows and press Delete to leave "
        "them out of the fit. Your file is never changed.",
        search_terms="missing values, NA, spreadsheet",
    ),
    ViewSpec(
        "landscape",
        "gui.views.likelihood.landscape.landscape:LandscapeView",
        "NLL landscape",
        "Each point is a pair of values for two parameters, and its height is the negative log-likelihood "
        "(NLL), where lower is better. You can choose the likelihood L, log L or the RSS instead. The filled "
        "diamond is the best fit. Drag the marker to move your guess.",
        search_terms="loss function, cost function, maximum likelihood, MLE, log-likelihood, mode",
    ),
    ViewSpec(
        "profile",
        "gui.views.likelihood.landscape.profile:ProfileView",
        "NLL along one parameter",
        "The curve is the negative log-likelihood (NLL) along one parameter, less the best fit’s, while the "
        "other sliders stay where they are. Along σ it is the sum of two terms: one penalises a large σ, "
        "and the other large residuals. Drag along the curve to move that parameter.",
    ),
    ViewSpec(
        "descent",
        "gui.views.likelihood.landscape.descent:DescentView",
        "Two ways down",
        "Gradient descent moves your guess downhill, a step at a time, and the landscape shows its path. "
        "Too low a learning rate converges slowly, and too high a rate overshoots. The normal equations "
        "reach least squares in one step, with no rate to choose.",
    ),
    ViewSpec(
        "derivation",
        "gui.views.likelihood.derivation.card:DerivationView",
        "From likelihood to least squares",
        "Each line is one step from the model to its best fit, worked out on your data. Orange numbers "
        "follow your sliders, and blue ones belong to the best fit. Press Next for another line, and point "
        "at a symbol to see it in the plots.",
        search_terms="OLS, ordinary least squares, normal equations, MLE, proof, SSE, sum of squares",
    ),
    ViewSpec(
        "geometry",
        "gui.views.likelihood.geometry.card:GeometryView",
        "The shortest residual",
        "The response y and your fitted values Xβ are vectors with one dimension per observation, and the "
        "residual r joins their tips. The sliders can move Xβ only within the column space, so r is "
        "shortest where it meets that space at a right angle. Drag the picture to turn it.",
        search_terms="projection, hat matrix, orthogonal",
    ),
    ViewSpec(
        "samples",
        "gui.views.likelihood.sampling.samples:SamplesView",
        "New samples",
        "Each faint line is the same model fitted to another sample: new noise from the truth, or the "
        "observations resampled with replacement. Their scatter shows the estimate’s sampling variance. The "
        "buttons draw more samples.",
        search_terms="bootstrap, sampling distribution, simulation",
    ),
    ViewSpec(
        "estimates",
        "gui.views.likelihood.sampling.estimates:EstimatesView",
        "Estimates",
        "Each point is one sample’s estimate of two coefficients, and theory expects 95% of them inside the "
        "ellipse. A tilted cloud means that the two estimates are correlated. One coefficient alone gives a "
        "histogram under its normal curve.",
    ),
    ViewSpec(
        "coverage",
        "gui.views.likelihood.sampling.coverage:CoverageView",
        "95% intervals",
        "Each bar is one sample’s 95% interval for a coefficient. Those that miss their target are "
        "thick and ringed. If the assumptions hold, about one in twenty misses. A bootstrap cannot measure "
        "that, so it shows each resample’s estimate, and their standard deviation.",
        search_terms="confidence interval, confidence level, coverage",
    ),
    ViewSpec(
        "variance",
        "gui.views.likelihood.sampling.variance:VarianceView",
        "Two estimates of σ²",
        "The histograms show two estimates of the noise’s variance over all samples: σ̂² = RSS/N is filled, "
        "and s² = RSS/(N − k) is outlined. If the model is right, s² is right on average, and σ̂² runs low "
        "because the fit has used up k degrees of freedom.",
        search_terms="bias, unbiased, degrees of freedom",
    ),
    ViewSpec(
        "measurement-positions",
        "gui.views.likelihood.measurement.positions:MeasurementPositionsView",
        "Where to measure",
        "In Y = Bx + Z you choose B before any Y exists: each handle at a position t adds the row (1, t). At "
        "each t, the band holds 95% of the lines that you could recover. Click to add a position, drag to "
        "move it, and right-click to remove it. Measure then draws Y and fits the line.",
        search_terms="experimental design, design of experiments, optimal design, measurement matrix",
    ),
    ViewSpec(
        "measurement-likelihood",
        "gui.views.likelihood.measurement.likelihood:MeasurementLikelihoodView",
        "Likelihood of the signal",
        "Each point is a line’s intercept and slope, and a stronger colour is a higher likelihood. Its shape "
        "depends on B alone, through σ²(BᵀB)⁻¹, and Y only moves its peak. Measure many times, and 95% of "
        "the estimates fall in the ellipse about the truth.",
        search_terms="covariance of the estimate, Fisher information, identifiability",
    ),
    ViewSpec(
        "hidden-picture",
        "gui.views.likelihood.measurement.picture:HiddenPictureView",
        "The hidden picture",
        "The signal is a picture of 256 pixels, and each measurement is a random weighted sum of them, plus "
        "noise. With fewer than 256, many pictures fit, and the one of least norm is shown. Add measurements "
        "to see the picture emerge.",
        search_terms="signal recovery, image reconstruction, inverse problem, underdetermined, fMRI",
    ),
    ViewSpec(
        "picture-error",
        "gui.views.likelihood.measurement.picture_error:PictureErrorView",
        "Error by measurements",
        "The curve is the error of the recovered picture against the number of measurements. It peaks near "
        "256, where B is square and almost singular, and a ridge penalty removes the peak. Drag to change "
        "the number.",
        search_terms="double descent, interpolation threshold, minimum norm",
    ),
    ViewSpec(
        "line-up",
        "gui.views.diagnose.lineup:LineupView",
        "Line-up",
        "One panel shows the data, and eight show responses simulated from the best fit for the same rows. "
        "If the data can be picked out, the model misses something. Click a panel or press its number, and "
        "then reveal the answer.",
        search_terms="lineup, visual inference, predictive check, model check, goodness of fit",
    ),
    ViewSpec(
        "coefficients",
        "gui.views.effects.coefficients:CoefficientsView",
        "Coefficients",
        "Each line is a coefficient of the best fit. Least squares adds its standard error and 95% "
        "interval. If the bar crosses 0, the data leaves the sign of that coefficient in doubt. Click a "
        "line to read what it means in a sentence.",
        search_terms="p-value, significance, significant, confidence interval, CI, standard error, t-test, "
        "t-statistic, F-test, F-statistic, null hypothesis test, ANOVA, slope, intercept, R "
        "squared, R2, adjusted, summary, interpret, effect size, VIF, variance inflation "
        "factor, robust standard errors, sandwich",
    ),
    ViewSpec(
        "added-variable",
        "gui.views.effects.added_variable:AddedVariableView",
        "Added variable",
        "Both axes show what the other terms leave unexplained: of one term across, and of the response "
        "upwards. The slope of the line is that term’s coefficient in the whole model. Drag a rectangle to "
        "select rows.",
        search_terms="partial regression, confounding, confounder, controlling for",
    ),
    ViewSpec(
        "correlation",
        "gui.views.effects.correlation:CorrelationView",
        "Correlations",
        "Each cell is Pearson’s correlation between two columns, from −1 to 1, and a stronger colour is "
        "farther from 0. Predictors that are strongly correlated have effects that are hard to tell apart. "
        "Point at a cell to read it.",
    ),
    ViewSpec(
        "profiler",
        "gui.views.predict.profiler:ProfilerView",
        "Profiler",
        "Each slice shows the best fit’s prediction along one predictor, with the others held at their "
        "values. Under least squares, the inner band is the 95% interval for the mean, and the outer one "
        "for a new observation. Drag in a slice, or set a value under it.",
        search_terms="prediction interval, confidence band, confidence interval, forecast, extrapolation",
    ),
    ViewSpec(
        "predictions",
        "gui.views.predict.predictions:PredictionsView",
        "New rows",
        "Paste or open rows that have the model’s predictors, and each gets the best fit’s prediction, with "
        "95% intervals under least squares. A note marks a row that lies outside the data, or says why it "
        "has no prediction.",
    ),
    ViewSpec(
        "observed",
        "gui.views.diagnose.observed:ObservedVsFittedView",
        "Observed against fitted",
        "Each point is an observation: its response against the best fit’s value for it. The nearer the "
        "diagonal, the better the fit to it. Drag a rectangle to select rows.",
    ),
    ViewSpec(
        "checks",
        "gui.views.diagnose.checks:ChecksView",
        "Assumptions",
        "Each line tests one assumption of least squares on the best fit. A ! marks a violation that is "
        "large and clear, ? a doubtful one or too few rows to tell, and ✓ that none matters for the chosen "
        "errors. A button under one applies its remedy.",
        search_terms="diagnostics, linearity, independence, autocorrelation, Durbin-Watson, Breusch-Pagan, "
        "Shapiro-Wilk",
    ),
    ViewSpec(
        "residual-plot",
        "gui.views.diagnose.residuals:ResidualsView",
        "Residuals",
        "Each point is a residual from the best fit, against the fitted value or whatever you choose. "
        "A level band is good. A curve means nonlinearity, and a funnel means non-constant variance "
        "(heteroscedasticity). Drag a rectangle to select rows.",
        search_terms="residual plot, nonlinearity, non-linear, curvature",
    ),
    ViewSpec(
        "qq",
        "gui.views.diagnose.quantiles:QqView",
        "Normal Q–Q",
        "The scaled residuals are sorted, and plotted against where the assumed noise would put them. "
        "Normal noise keeps nearly all points inside the envelope, and ends that curve away mean skew or "
        "tails of another weight. Drag a rectangle to select rows.",
        search_terms="normality, normal distribution, quantile plot, QQ plot, skewness",
    ),
    ViewSpec(
        "scale-location",
        "gui.views.diagnose.scale_location:ScaleLocationView",
        "Scale–location",
        "Each point is the square root of the size of a scaled residual, against its fitted value. If "
        "the noise has constant variance, the trend is level. Drag a rectangle to select rows.",
        search_terms="heteroscedasticity, heteroskedasticity, homoscedasticity, homoskedasticity, constant "
        "variance, equal variance",
    ),
    ViewSpec(
        "autocorrelation",
        "gui.views.diagnose.autocorrelation:AutocorrelationView",
        "Autocorrelation",
        "Each bar is the correlation of the residuals with those so many rows earlier, in time order. "
        "Independent noise keeps about 19 of 20 bars inside the band. A slow decay means a trend or a "
        "random walk, and a peak at lag 12 in monthly data means a season.",
        search_terms="ACF, correlogram, serial correlation, seasonality, time series, independence",
    ),
    ViewSpec(
        "leverage",
        "gui.views.diagnose.leverage:LeverageView",
        "Influence",
        "Leverage, across, is how unusual an observation’s predictors are, and its studentised residual runs "
        "upwards. Points towards the right-hand corners have the most influence, which the contours of "
        "Cook’s distance measure. Drag a rectangle to select rows.",
        search_terms="outliers, influential points, Cook's distance, hat values",
    ),
    ViewSpec(
        "basis",
        "gui.views.models.basis:BasisView",
        "Basis functions",
        "Each thin line is one term of the model: a fixed shape, scaled by its coefficient. The thick line "
        "is their sum, so even a curve is linear in β. Move a slider to scale its shape.",
    ),
    ViewSpec(
        "complexity",
        "gui.views.models.complexity:ComplexityView",
        "Error by size",
        "The curves show the error as the model’s curve is given more terms: on the training observations, "
        "and on those held out by cross-validation. Where the second rises while the first falls, the "
        "model is overfitting. Click a size to adopt it.",
        search_terms="overfitting, underfitting, cross-validation, bias-variance trade-off, test error, "
        "RMSE, MSE",
    ),
    ViewSpec(
        "comparison",
        "gui.views.models.comparison:ComparisonView",
        "Compare models",
        "Each line is a model: the present one, and those that you have pinned. The best in each column is "
        "bold: the highest log-likelihood, and the lowest AIC, BIC and cross-validated error. Pin a model, "
        "then change it to compare the two.",
        search_terms="model selection, nested models, F-test, ANOVA, likelihood ratio test, p-value",
    ),
    ViewSpec(
        "trough",
        "gui.views.remedies.collinearity.rss_surface:RssSurfaceView",
        "RSS over two slopes",
        "The height is the least RSS for each pair of values of two slopes, plus the penalty under ridge. "
        "As their predictors grow collinear, the bowl stretches into a trough, along whose floor every pair "
        "fits equally well. Drag the picture to turn it.",
    ),
    ViewSpec(
        "wobble",
        "gui.views.remedies.collinearity.plane_stability:PlaneStabilityView",
        "How firm is the plane?",
        "The thin planes are fits that the data can hardly tell from least squares. When two predictors "
        "are collinear, the points lie along a line, and the planes swing about it. Drag the picture to turn "
        "it.",
    ),
    ViewSpec(
        "spectrum",
        "gui.views.remedies.collinearity.spectrum:SpectrumView",
        "Eigenvalues of XᵀX",
        "Each eigenvalue is how much the scaled predictors vary in one direction. One near 0 is a "
        "combination of slopes that the data barely determines, and at 0 XᵀX has no inverse. The buttons "
        "apply a remedy.",
    ),
    ViewSpec(
        "paths",
        "gui.views.remedies.shrinkage.paths:CoefficientPathsView",
        "Coefficient paths",
        "Each line is one standardised slope, against the penalty λ. Ridge draws the slopes towards 0, and "
        "the lasso sets them to exactly 0 in turn. Drag across the plot to set the penalty.",
    ),
    ViewSpec(
        "penalty-error",
        "gui.views.remedies.shrinkage.error:PenaltyErrorView",
        "Cross-validated error",
        "The curve is the error on held-out observations at each penalty λ, with a band of one standard "
        "error. The filled dot is the least error, and the hollow one the largest penalty within one "
        "standard error of it. Click a dot to adopt it, or drag to set the penalty.",
    ),
    ViewSpec(
        "constraint",
        "gui.views.remedies.shrinkage.constraint:ConstraintView",
        "The constraint",
        "The contours join pairs of slopes with equal RSS, and the penalty keeps the slopes inside a circle "
        "for ridge or a diamond for the lasso. The fit is where a contour touches that region, and at a "
        "corner of the diamond a slope is 0. Drag to set the penalty.",
    ),
    ViewSpec(
        "beliefs",
        "gui.views.remedies.bayes.distributions:DistributionsView",
        "Prior, likelihood and posterior",
        "The panels show two coefficients on the same axes: what is believed before the data, the "
        "likelihood, and the product of the two. Contours stand at 1 and 2 standard deviations. A narrower "
        "prior pulls the posterior’s slopes towards 0, as ridge does.",
    ),
    ViewSpec(
        "posterior-lines",
        "gui.views.remedies.bayes.lines:PosteriorLinesView",
        "Lines from the posterior",
        "Each thin line is drawn at random from the posterior, so it is plausible given the observations "
        "seen. Feed in more, and the lines close in on the posterior mode.",
    ),
    ViewSpec(
        "predictive",
        "gui.views.remedies.bayes.predictive:PredictiveView",
        "Predictive density",
        "At each x the surface is the density of a new observation’s y, with both the noise and the "
        "uncertainty in β. Far from the data it sinks and widens. Drag the picture to turn it.",
    ),
    ViewSpec(
        "subset-map",
        "gui.views.remedies.subsets.map:SubsetMapView",
        "Which terms are in",
        "Each column is a size of model, and its filled cells are the terms that the search keeps at that "
        "size. Click a column to fit that many terms.",
    ),
    ViewSpec(
        "subset-error",
        "gui.views.remedies.subsets.error:SubsetErrorView",
        "How many terms?",
        "The curves judge the subset of each size by training error, cross-validated error, AIC and BIC. "
        "Training error favours the largest model, so go by the diamonds at the others’ lowest points. "
        "Click a size to fit it.",
    ),
    ViewSpec(
        "component-error",
        "gui.views.remedies.components.error:ComponentErrorView",
        "How many components?",
        "The curves show the error of principal components (PCR) and partial least squares (PLS) against "
        "the number of components. Below is the share of the predictors’ variance that those hold. Click a "
        "curve to fit by that method and size.",
    ),
    ViewSpec(
        "loadings",
        "gui.views.remedies.components.loadings:LoadingsView",
        "Inside the components",
        "A component is a weighted sum of the standardised predictors, and this shows the weights of the "
        "last two in use. It can also show the slopes that the components add up to.",
    ),
    ViewSpec(
        "methods",
        "gui.views.remedies.methods.comparison_view:MethodsView",
        "Compare methods",
        "Each column is a method, and its bar is the error on held-out observations, so shorter is "
        "better. The whisker is one standard error, and under it are the method’s coefficients. Click a "
        "method to adopt it.",
    ),
)
VIEWS = {spec.name: spec for spec in _SPECS}
