# Writes tables/*.csv and answers.json, which test_against_r.py reads. From this folder:
#
#     Rscript answers.R
#
# It needs the packages car, sandwich and jsonlite. The tables are public, and come with R:
#   mtcars      datasets; Henderson and Velleman (1981), from Motor Trend
#   warpbreaks  datasets; Tippett (1950)
#   airquality  datasets; New York State Department of Conservation and National Weather Service
#   CO2         datasets; Potvin, Lechowicz and Tardif (1990)
#   Prestige    carData; Census of Canada (1971)

suppressMessages({library(car); library(sandwich); library(jsonlite)})
invisible(Sys.setlocale("LC_COLLATE", "C"))  # recta sorts levels by code point

tables <- list(mtcars = mtcars, warpbreaks = warpbreaks, airquality = airquality,
               CO2 = CO2, Prestige = carData::Prestige)
for (name in names(tables)) {
  path <- file.path("tables", paste0(name, ".csv"))
  write.csv(tables[[name]], path, row.names = FALSE, quote = FALSE, na = "")
  tables[[name]] <- read.csv(path, na.strings = "", stringsAsFactors = TRUE)
}

in_order <- function(text, data) {
  terms(as.formula(gsub("C\\(", "factor(", text)), data = data, keep.order = TRUE)
}

# Counts are checked against the rows written out that many times.
fitted_by_r <- function(data, text, options) {
  data$line <- seq_len(nrow(data)) + 1
  if (!is.null(options$counts)) data <- data[rep(seq_len(nrow(data)), data[[options$counts]]), ]
  if (!is.null(options$weights)) data <- data[data[[options$weights]] > 0, ]
  formula <- in_order(text, data)
  data <- data[complete.cases(data[all.vars(formula)]), ]
  weights <- if (!is.null(options$weights)) data[[options$weights]]
  list(data = data, fit = do.call(lm, list(formula, data = data, weights = weights)))
}

coefficient_table <- function(fit, covariance, df) {
  estimate <- unname(coef(fit))
  error <- unname(sqrt(diag(covariance))[names(coef(fit))])
  list(estimate = estimate, std_error = error, statistic = estimate / error,
       p_value = 2 * pt(-abs(estimate / error), df),
       conf_low = estimate - qt(0.975, df) * error, conf_high = estimate + qt(0.975, df) * error)
}

term_table <- function(fit, ...) {
  table <- suppressMessages(Anova(fit, type = 2, ...))[labels(terms(fit)), ]
  list(df = I(table$Df), f_statistic = I(table[[grep("^F", names(table))]]))
}

robust <- function(fit, covariance, df) {
  answer <- list(coefficients = coefficient_table(fit, covariance, df)[c("std_error", "p_value", "conf_low")])
  if (!anyNA(coef(fit))) {
    answer$terms <- term_table(fit, vcov. = covariance)
    answer$terms$p_value <- I(pf(answer$terms$f_statistic, answer$terms$df, df, lower.tail = FALSE))
    slopes <- names(coef(fit)) != "(Intercept)"
    b <- coef(fit)[slopes]
    answer$f_statistic <- drop(b %*% solve(covariance[slopes, slopes], b)) / sum(slopes)
  }
  answer
}

model <- function(table, formula, cluster = NULL, ...) {
  options <- list(...)
  made <- fitted_by_r(tables[[table]], formula, options)
  fit <- made$fit
  about <- summary(fit)
  f <- unname(about$fstatistic)
  classical <- suppressMessages(Anova(fit, type = 2))[labels(terms(fit)), ]
  some <- unique(round(seq(1, nrow(made$data), length.out = 8)))
  bounds <- function(kind) unname(suppressWarnings(
    predict(fit, made$data[some, ], interval = kind, level = 0.9,
            weights = if (is.null(options$weights)) 1 else weights(fit)[some])))
  single <- bounds("prediction")
  mean <- bounds("confidence")
  answer <- list(
    table = table, formula = formula, options = if (length(options)) options,
    names = names(coef(fit)),
    coefficients = coefficient_table(fit, vcov(fit), df.residual(fit)),
    train = list(n = nobs(fit), residual_df = df.residual(fit), r2 = about$r.squared,
                 adj_r2 = about$adj.r.squared, residual_sd = about$sigma, f_statistic = f[1],
                 f_df = f[2], f_p_value = pf(f[1], f[2], f[3], lower.tail = FALSE),
                 log_likelihood = c(logLik(fit)), aic = AIC(fit), bic = BIC(fit)),
    terms = c(term_table(fit), list(sum_of_squares = I(classical$`Sum Sq`),
                                    p_value = I(classical$`Pr(>F)`))),
    lines = made$data$line[some],
    rows = lapply(list(fitted = fitted(fit), residual = resid(fit), leverage = hatvalues(fit),
                       standardised = rstandard(fit), studentised = rstudent(fit),
                       cooks_distance = cooks.distance(fit)), function(values) unname(values[some])),
    predictions = list(prediction = single[, 1], lower = single[, 2], upper = single[, 3],
                       conf_low = mean[, 2], conf_high = mean[, 3]))
  if (!anyNA(coef(fit)) && attr(terms(fit), "intercept") && length(labels(terms(fit))) > 1) {
    answer$terms$vif <- unname(as.matrix(suppressMessages(vif(fit)))[, 1])
  }
  if (max(hatvalues(fit)) < 1 - 1e-9) {
    for (kind in c("hc0", "hc1", "hc2", "hc3")) {
      answer$robust[[kind]] <- robust(fit, vcovHC(fit, toupper(kind)), df.residual(fit))
    }
  }
  if (!is.null(cluster)) {
    groups <- factor(made$data[[cluster]])
    answer$cluster <- cluster
    answer$robust$cluster <- robust(fit, vcovCL(fit, groups, type = "HC1"), nlevels(groups) - 1)
  }
  Filter(Negate(is.null), answer)
}

models <- list(
  numbers = model("mtcars", "mpg ~ wt + hp + qsec", cluster = "carb"),
  two_way = model("warpbreaks", "breaks ~ wool * tension"),
  three_way = model("CO2", "uptake ~ Type * Treatment * log(conc)", cluster = "Plant"),
  slopes_by_level = model("Prestige", "prestige ~ education + log(income) * type"),
  missing_values = model("airquality", "Ozone ~ Solar.R + Wind * Temp + C(Month)", cluster = "Day"),
  no_intercept = model("mtcars", "mpg ~ wt + hp - 1", cluster = "carb"),
  level_means = model("warpbreaks", "breaks ~ tension + wool - 1"),
  redundant = model("mtcars", "mpg ~ wt + hp + I(wt + hp) + qsec", cluster = "carb"),
  nested_levels = model("CO2", "uptake ~ conc + Plant + Type"),
  empty_cell = model("mtcars", "mpg ~ wt + C(cyl) * C(gear)"),
  precisions = model("Prestige", "prestige ~ education * type + income", weights = "women"),
  clustered_precisions = model("CO2", "uptake ~ Type * conc", cluster = "Plant", weights = "conc"),
  counts = model("mtcars", "mpg ~ wt * C(am) + hp", cluster = "disp", counts = "carb"))

# Each formula as recta takes it, and as R does where that differs.
spelled <- function(formula, r = formula, table = "mtcars") {
  fit <- lm(in_order(r, tables[[table]]), tables[[table]])
  list(table = table, formula = formula, estimate = I(unname(coef(fit))),
       std_error = I(unname(sqrt(diag(vcov(fit))))), r2 = summary(fit)$r.squared)
}

formulas <- list(
  spelled("mpg ~ 1"),
  spelled("mpg ~ wt + 0"),
  spelled("mpg ~ -1 + wt"),
  spelled("mpg ~ wt + hp + wt"),
  spelled("mpg ~ wt:hp"),
  spelled("mpg ~ wt * hp - hp"),
  spelled("mpg ~ wt * hp * qsec - wt:hp:qsec"),
  spelled("mpg ~ (wt + hp + qsec)^2", "mpg ~ wt + hp + qsec + wt:hp + wt:qsec + hp:qsec"),
  spelled("mpg ~ (wt + hp):qsec"),
  spelled("mpg ~ (wt + hp) * C(am)"),
  spelled("mpg ~ `wt` + `hp`"),
  spelled("mpg ~ wt + wt^2", "mpg ~ wt + I(wt^2)"),
  spelled("mpg ~ poly(wt, 3)", "mpg ~ poly(wt, 3, raw = TRUE)"),
  spelled("mpg ~ poly(wt, 2) * C(am)", "mpg ~ poly(wt, 2, raw = TRUE) * C(am)"),
  spelled("mpg ~ log(hp) + log10(disp) + log1p(am) + sqrt(qsec) + exp(wt) + abs(drat - 3.5)"),
  spelled("mpg ~ I(hp / wt) + I(-wt^2 + 2 * (qsec - 1)) + I(2^-gear)"),
  spelled("log(mpg) ~ log(hp / wt)"),
  spelled("sqrt(mpg) ~ wt"),
  spelled("I(100 / mpg) ~ wt"),
  spelled("mpg ~ C(carb)"),
  spelled("mpg ~ C(cyl, ref=\"6\") + wt", "mpg ~ relevel(factor(cyl), '6') + wt"),
  spelled("mpg ~ wt:C(cyl)"),
  spelled("mpg ~ wt + wt:C(cyl)"),
  spelled("mpg ~ C(cyl) + wt:C(cyl)"),
  spelled("mpg ~ C(cyl) * wt - 1"),
  spelled("mpg ~ wt + C(cyl) + C(am) - 1"),
  spelled("mpg ~ ."),
  spelled("mpg ~ . - disp - hp"),
  spelled("breaks ~ .^2", "breaks ~ wool * tension", "warpbreaks"),
  spelled("breaks ~ wool:tension", table = "warpbreaks"),
  spelled("breaks ~ wool:tension - 1", table = "warpbreaks"),
  spelled("breaks ~ wool + wool:tension", table = "warpbreaks"),
  spelled("breaks ~ C(tension, ref=\"M\") * wool", "breaks ~ relevel(tension, 'M') * wool", "warpbreaks"),
  spelled("uptake ~ conc:Type + conc:Treatment", table = "CO2"),
  spelled("uptake ~ Type:Treatment + Type:C(conc) - 1", table = "CO2"),
  spelled("uptake ~ Type:Treatment:conc", table = "CO2"))

# All on the rows that the longest formula can use.
sequence <- c("Ozone ~ Temp", "Ozone ~ Temp + Wind", "Ozone ~ Temp * Wind + Solar.R + C(Month)")
fits <- lapply(sequence, function(text) fitted_by_r(na.omit(tables$airquality), text, list())$fit)
steps <- lapply(2:3, function(at) anova(fits[[at - 1]], fits[[at]])[2, ])
comparison <- list(formulas = sequence, table = list(
  n = sapply(fits, nobs), aic = sapply(fits, AIC), bic = sapply(fits, BIC),
  f_statistic = c(NA, sapply(steps, `[[`, "F")), p_value = c(NA, sapply(steps, `[[`, "Pr(>F)"))))

versions <- lapply(c(base = "base", car = "car", sandwich = "sandwich"),
                   function(name) format(packageVersion(name)))
answers <- list(versions = versions, models = models, formulas = formulas, comparison = comparison)
writeLines(toJSON(answers, digits = I(12), auto_unbox = TRUE, na = "null", pretty = TRUE), "answers.json")
