"""A fitted model in sentences, for the methods section of a paper."""

from stability.spec.bound_model import BoundModel
from stability.spec.spec import PerModelPrior

_KINDS = {"multinomial": "multinomial logit", "ordinal": "cumulative logit", "normal": "linear"}


def in_words(model: BoundModel) -> str:
    """Its likelihood, its terms and every prior that it uses."""
    spec, priors, options = model.spec, model.spec.priors, model.cells.options
    ordinal = model.family == "ordinal"
    kind = _KINDS[model.family]
    terms = ("main effects", "two-way interactions", "three-way interactions")[: spec.order]
    stated = " and ".join(terms) + "".join(f", {name}" for name in spec.add)
    stated += f", without {' or '.join(spec.drop)}" if spec.drop else ""
    sentences = [
        f"We fitted a hierarchical Bayesian {kind} model with the facets' {stated}.",
        f"Effects were normal and summed to zero, with each term's SD ~ "
        f"HalfNormal({priors.effect_sd:g}) and the intercept ~ Normal(0, {priors.intercept_sd:g}).",
    ]
    if model.has_contrasts:
        sentences.append(
            "The linear, quadratic and remaining contrasts of the ordered options had separate "
            f"SDs, with the first two priors {(len(options) - 1) ** 0.5:.2f} times as wide."
        )
    if model.scaled_terms:
        sentences.append(
            "Where the design allowed, each LLM had its own deviations from a term's effects and "
            "scaled both by its own log-normal sensitivity, with SDs ~ "
            f"HalfNormal({priors.sensitivity_sd:g})."
        )
    of_llms = (
        {"the log gaps between thresholds": priors.gap} if ordinal and len(options) > 2 else {}
    )
    if model.of_numbers:
        conditions = "".join(f" and {factor.name}" for factor in model.noise_conditions.factors)
        sentences.append(
            f"The answers were standardised. Their noise differed by LLM{conditions}, and its "
            "normal form served only to weigh the cells: intervals rest on resampled answers."
        )
        of_llms["the log SD of the noise"] = priors.noise
        if model.cell_effect:
            of_llms["the log SD of each cell's own effect"] = priors.cell
    elif model.cell_effect:
        sentences.append("Each cell's distribution was a Dirichlet around the model's prediction.")
        of_llms["the Dirichlet's log concentration"] = priors.concentration
        if ordinal:
            of_llms["the logit of the latent variance's share within cells"] = priors.within
    return " ".join([*sentences, *(_varying(*own) for own in of_llms.items())])


def _varying(name: str, prior: PerModelPrior) -> str:
    return (
        f"For {name}, the LLMs' mean ~ Normal({prior.mean:g}, {prior.sd:g}) and their "
        f"SD ~ HalfNormal({prior.spread:g})."
    )
