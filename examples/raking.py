"""Weight a survey so that it matches the population's margins. All the figures are made up.

Raking is cross entropy on a wholly missing table, with the sample's counts as the prior.
"""

import numpy as np
import pandas as pd

import constraintcube as cc

population = {
    "age": pd.Series({"18-34": 290_000, "35-64": 490_000, "65+": 220_000}),
    "region": pd.Series({"North": 250_000, "Centre": 450_000, "South": 300_000}),
    "degree": pd.Series({"no": 680_000, "yes": 320_000}),
}
# Older people and graduates answered more readily, and the young like the plan best.
random = np.random.default_rng(0)
survey = pd.DataFrame(
    {
        "age": random.choice(population["age"].index, 1500, p=[0.14, 0.48, 0.38]),
        "region": random.choice(population["region"].index, 1500, p=[0.3, 0.45, 0.25]),
        "degree": random.choice(population["degree"].index, 1500, p=[0.5, 0.5]),
    }
)
support = pd.Series({"18-34": 0.7, "35-64": 0.5, "65+": 0.25})
survey["in_favour"] = random.random(1500) < survey.age.map(support)

dims = list(population)
cells = survey.groupby(dims).size().rename("sampled").reset_index().assign(people=np.nan)
even = population["age"].sum() / len(survey)


def weights(most=np.inf):
    """A weight for each respondent, at most ``most`` times the even weight."""
    table = cells.assign(cap=most * even * cells.sampled)
    cube = cc.Cube(table, dims, "people", upper="cap", absent="zero")
    model = cc.Model(cube)
    for dim, totals in population.items():
        model.add(cube.sum(by=dim) == totals, name=f"population by {dim}")
    raked = model.solve("cross_entropy", prior="sampled").table
    return survey.merge(raked, on=dims, how="left").eval("people / sampled")


true = support @ population["age"] / population["age"].sum()
print(f"In favour: {true:.1%} of the population, {survey.in_favour.mean():.1%} of the sample")
for name, weight in {"raked": weights(), "raked, capped at 2.5": weights(2.5)}.items():
    effective = weight.sum() ** 2 / (weight**2).sum()
    print(
        f"{name}: {np.average(survey.in_favour, weights=weight):.1%}; weights from "
        f"{weight.min() / even:.2f} to {weight.max() / even:.2f}; effective sample {effective:.0f}"
    )

print("\nA cap of 2 cannot work, and the error says why:")
try:
    weights(2)
except cc.ConflictError as conflict:
    print(conflict)
