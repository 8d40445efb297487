"""Charts. Each kind makes panels, which a figure lays out together and the page shows singly."""

KINDS = (
    "line",
    "plane",
    "lines",
    "overview",
    "predicted",
    "importance",
    "coefficients",
    "effects",
    "curves",
    "correlations",
    "path",
    "validation",
    "diagnostics",
    "residuals",
    "qq",
    "scale-location",
    "influence",
)
