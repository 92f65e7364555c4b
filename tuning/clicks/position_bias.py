"""Estimates how often shoppers examine each position, from (query, product) pairs that were shown at several.

clicks = impressions · relevance of the pair · θ[position] · (ρ if a hit above was clicked, else 1)

ρ is 1 in the position-based click model, and 0 in the cascade model. Conditioning on each pair's total clicks removes
its relevance from the likelihood, so a pair that never moves says nothing about θ.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import diags_array

from ..metrics import Float64Array
from .table import ClickTable, sum_by_position

_MAX_PRIOR_EXPONENT = 1.0  # θ = 1 / position
_LOG_RHO_VARIANCE = 25.0
_SAMPLE_COUNT = 32
_MIN_PRODUCT_EFFECT = 3.0  # in standard deviations


class PositionBias(NamedTuple):
    propensities: Float64Array  # by context, relative to position 1
    samples: Float64Array  # rows of `propensities`, drawn from their posterior distribution
    log_standard_error: float  # of θ, averaged over the clicks below position 1


def estimate_position_bias(table: ClickTable) -> PositionBias:
    """The parameters are the steps of log θ between adjacent positions, and log ρ. Their prior is a random walk."""
    position_count = table.position_count
    positions, has_click_above = np.divmod(np.arange(2 * position_count), 2)
    design = np.column_stack([positions[:, None] > np.arange(position_count - 1), has_click_above]).astype(np.float64)
    log_steps = np.diff(np.log(np.arange(1, position_count + 1)))
    prior_mean = np.append(-_fit_click_rate_exponent(table) * log_steps, 0.0)
    prior_precision = 1 / np.append(log_steps, _LOG_RHO_VARIANCE)
    pair_clicks, context_clicks = table.clicks.sum(1), table.clicks.sum(0)
    impressions, pair_clicks = table.impressions[pair_clicks > 0], pair_clicks[pair_clicks > 0]

    def compute_loss_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        propensities, deviation = np.exp(design @ parameters), parameters - prior_mean
        exposures = impressions @ propensities
        expected_clicks = propensities * ((pair_clicks / exposures) @ impressions)
        loss = pair_clicks @ np.log(exposures) - context_clicks @ design @ parameters
        gradient = (expected_clicks - context_clicks) @ design
        return loss + prior_precision @ deviation**2 / 2, gradient + prior_precision * deviation

    def compute_hessian(parameters: Float64Array) -> Float64Array:
        exposures = impressions @ diags_array(np.exp(design @ parameters))
        shares = diags_array(1 / exposures.sum(1)) @ exposures
        covariance = np.diag(pair_clicks @ shares) - (shares.T @ diags_array(pair_clicks) @ shares).toarray()
        return design.T @ covariance @ design + np.diag(prior_precision)

    options = {"gtol": 1e-3, "maxiter": 100, "max_trust_radius": 4.0}
    parameters = minimize(
        compute_loss_and_gradient, prior_mean, method="trust-exact", jac=True, hess=compute_hessian, options=options
    ).x
    covariance = np.linalg.inv(compute_hessian(parameters))
    samples = np.random.default_rng(0).multivariate_normal(parameters, covariance, _SAMPLE_COUNT, check_valid="ignore")
    standard_errors = np.sqrt(((design @ covariance) * design).sum(1)[2::2].clip(0))
    weights = sum_by_position(context_clicks)[1:] + 1e-9
    mean_error = float(np.average(standard_errors, weights=weights)) if position_count > 1 else np.inf
    return PositionBias(np.exp(design @ parameters), np.exp(samples @ design.T), mean_error)


def has_product_effect(table: ClickTable) -> bool:
    """Test whether the products of a query differ in clicks by more than their positions and chance explain.

    If they do not, a query's clicks are multinomial over its products. The statistic is their squared distance from the
    expected counts, centred to have mean 0 and summed over the queries.
    """
    click_rates = sum_by_position(table.clicks.sum(0)) / sum_by_position(table.impressions.sum(0)).clip(1)
    clicks, expected, queries = table.clicks.sum(1), table.impressions @ click_rates.repeat(2), table.pair_queries
    query_clicks = np.bincount(queries, clicks).clip(1)
    shares, totals = expected / np.bincount(queries, expected).clip(1e-30)[queries], query_clicks[queries]
    distances = (clicks - totals * shares) ** 2 - clicks * (1 - 2 * shares) - totals * shares**2
    squares, cubes = np.bincount(queries, shares**2), np.bincount(queries, shares**3)
    variance = (2 * (1 - 1 / query_clicks) * (squares - 2 * cubes + squares**2)).sum()
    statistic = (distances / totals)[totals > 1].sum()
    return bool(variance > 1e-9 and statistic > _MIN_PRODUCT_EFFECT * np.sqrt(variance))


def _fit_click_rate_exponent(table: ClickTable) -> float:
    """The decay of the raw click rate, which bounds that of θ if the logged rankings are no worse than random."""
    clicks, impressions = table.clicks.sum(0)[::2], table.impressions.sum(0)[::2]
    if len(indices := clicks.nonzero()[0]) < 2:
        return _MAX_PRIOR_EXPONENT
    log_rates = np.log(clicks[indices] / impressions[indices])
    slope = np.polyfit(np.log(indices + 1), log_rates, 1, w=np.sqrt(clicks[indices]))[0]
    return float(np.clip(-slope, 0, _MAX_PRIOR_EXPONENT))
