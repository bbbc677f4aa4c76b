# The variance components of the scores by REML, as a user of lme4 would get them.
# Usage: Rscript lme4.R ANSWERS.csv FACET...
suppressPackageStartupMessages(library(lme4))

arguments <- commandArgs(trailingOnly = TRUE)
facets <- arguments[-1]
answers <- read.csv(arguments[1], colClasses = setNames(rep("factor", length(facets)), facets))
answers <- answers[!is.na(answers$answer), ]

# A cell's own effect stands for the higher-order interactions. It needs repeats.
terms <- c(facets, combn(facets, 2, paste, collapse = ":"))
if (anyDuplicated(interaction(answers[facets]))) {
  terms <- union(terms, paste(facets, collapse = ":"))
} else {
  terms <- setdiff(terms, paste(facets, collapse = ":"))
}

# Skipping the final derivatives is the speed-up that lme4's own guide to performance suggests.
fit <- lmer(
  reformulate(sprintf("(1 | %s)", terms), "answer"), answers,
  control = lmerControl(calc.derivs = FALSE)
)
components <- as.data.frame(VarCorr(fit))
write.csv(data.frame(term = components$grp, share = components$vcov / sum(components$vcov)),
  row.names = FALSE
)
