# mgcv's error in recovering known curves: python ../curve_cases.py | Rscript curves.R
library(mgcv)
rows <- read.csv(file("stdin"))
for (part in split(rows, rows$curve)) {
  errors <- sapply(split(part, part$draw), function(d) {
    mean((fitted(gam(y ~ s(x), data = d, method = "REML")) - d$truth)^2)
  })
  cat(sprintf('"%s": %.5f,\n', part$curve[1], sqrt(mean(errors))))
}
