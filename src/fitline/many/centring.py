"""A list of terms is centred on each curve's own rows, which may be a sliver of the table's range."""

from collections.abc import Sequence

import numpy as np

from fitline.fitting.task import Task
from fitline.many.stacks import Stack


def centred(stack: Stack, template: Task) -> Stack:
    """A base that hardly varies keeps the table's centre, so that its rounding is not taken for data."""
    design, usual = template.design, template.problem.model.settings
    if design is None or not any(design.centred):
        return stack
    centres = np.tile(usual[: len(design.bases)], (len(stack.members), 1))
    for k, base in enumerate(design.bases):
        if design.centred[k]:
            values = stack.values(base)
            middle, first = values.mean(axis=-1), values[..., 0]
            reach = np.maximum(np.abs(first - middle), np.abs(values[..., -1] - first))
            centres[:, k] = np.where(reach * usual[len(design.bases) + k] > 1e-12, middle, usual[k])
    return stack._replace(centres=centres)


def maps_to_user(template: Task, stacks: Sequence[Stack], count: int) -> np.ndarray:
    """`Model.to_user` for each curve, or one for all if nothing is centred."""
    design, model = template.design, template.problem.model
    if design is None or not any(design.centred):
        return model.to_user
    scales = model.settings[len(design.bases) :]
    centres, ones = np.zeros((count, len(scales))), np.ones(len(scales))
    for stack in stacks:
        centres[stack.members] = stack.centres
    # Each entry is a constant times a power of each centre, which doubling that centre reveals.
    unit = design.model(np.append(ones, scales)).to_user
    maps = np.tile(unit, (count, 1, 1))
    for k, doubled in enumerate(ones + np.eye(len(scales))):
        ratios = design.model(np.append(doubled, scales)).to_user / np.where(unit == 0, 1, unit)
        powers = np.rint(np.log2(ratios.clip(min=1))).astype(int)
        maps *= np.vander(centres[:, k], powers.max() + 1, increasing=True)[:, powers]
    return maps
