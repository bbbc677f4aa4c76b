"""The terms of art. The page explains each beside every section that uses it."""

import re
from collections.abc import Iterator

from stability.report.elements import Alert, Bullets, Element, Figure, Lead, Section, Table
from stability.report.figures.chart import Chart

GLOSSARY = {
    "facet": "Something that the study varies, such as the model or the persona.",
    "level": "One value of a facet, such as one persona.",
    "role": "The kind of a facet: model, idea, perturbation, profile or elicitation.",
    "idea": "A question or item, however it is worded.",
    "perturbation": "A variant of the prompt that should not change its meaning.",
    "profile": "The persona that the model is told to adopt.",
    "elicitation": "The format in which the answer is asked for.",
    "cell": "One model with one exact prompt. Its replies are repeats.",
    "grid": "Every combination of the facets' levels.",
    "block": "A part of the study that has its own options or design, and is fitted apart.",
    "all questions": "A survey with mixed scales taken as one, with each score put on 0 to 1.",
    "off the scale": "An option such as Don't know, which counts as a choice but has no score.",
    "crossed": "Every level of one facet was tried with every level of the other.",
    "nested": "Each level of one facet occurs with only one level of the other.",
    "imputed": "Lacking a valid answer, and filled in by the fit.",
    "share": "A part of the variance, which measures how much the answers vary.",
    "term": "A facet, such as model, or an interaction, such as model:idea.",
    "interaction": "How far the effect of one facet depends on another.",
    "higher_order": "The interactions that have no row of their own.",
    "noise": "Chance variation between repeats of the same prompt.",
    "residual": "Noise, together with the interactions that cannot be told from it.",
    "category": "Which option is chosen, so that any change of option counts the same.",
    "score": "How high an answer is among ordered options, or the mean of several answers.",
    "subscale": "The items that measure one trait. Its score is their mean.",
    "credible interval": "A range that holds the true value with 95% probability, given the fit.",
    "consistency": "How far repeats of a prompt give the same answer, from 0 to 1.",
    "robustness": "How far the answers stay put when a facet changes, from 0 to 1.",
    "agreement": "How often two levels of a facet give the same answer; for numbers, how close.",
    "respondent": "What stands in for a person: usually a model with one persona, never a repeat.",
    "attribute": "Something known about a level, such as a persona's age or a model's size.",
    "acquiescence": "Agreeing with a statement whatever it says.",
    "reverse key": "Marks an item worded the opposite way, whose answer is mirrored for scoring.",
    "alpha": "Cronbach's measure of how far a subscale's items agree. Over 0.7 is usual.",
    "omega": "Like alpha, but letting items differ in how well they measure the trait.",
    "design effect": "By what factor dependent answers inflate the variance of a mean.",
    "spec": "The choice of statistical model, with its priors.",
    "prior": "What the statistical model assumes before it sees the answers.",
    "posterior": "What is known of a quantity after seeing the answers.",
    "replication": "A study that is simulated from the fit.",
    "moment": "The method of moments estimates shares from the answers, with no statistical model.",
    "simultaneous interval": "Wide enough that all rows' intervals hold together 95% of the time.",
    "smallest effect of interest": "The least shift that would matter.",
    "converged": "The sampler has run long enough for its estimates to settle.",
    "ESS": "Effective sample size: how many independent draws the sampler's are worth.",
    "R-hat": "Near 1 if independent runs of the sampler agree.",
    "divergence": "A step at which the sampler lost accuracy.",
}


def terms_in(section: Section) -> dict[str, str]:
    """The terms that a section uses, in their order of appearance, with their meanings."""
    text = " ".join(_texts(section))
    found = {term: re.search(rf"\b{term}s?\b", text, re.IGNORECASE) for term in GLOSSARY}
    places = {term: match.start() for term, match in found.items() if match}
    return {term: GLOSSARY[term] for term in sorted(places, key=places.__getitem__)}


def _texts(part: Element) -> Iterator[str]:
    match part:
        case Section(title, parts):
            yield title
            for inner in parts:
                yield from _texts(inner)
        case str(text) | Alert(text) | Lead(text):
            yield text
        case Bullets(texts):
            yield from texts
        case Table(caption, rows):
            yield from (caption, *map(str, rows.columns))
        case Figure(caption, Chart(rows, axis, legend)):
            yield from (caption, axis.label, *legend, *(row.label for row in rows))
        case Figure(caption):
            yield caption
